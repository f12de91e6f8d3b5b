"""Fixtures: `session` has no daemon yet, and `daemon` is a session that samples at 999 Hz."""

import contextlib
import os
import re
import signal

import arch
import harness
import pytest
from commands import Terminal


def pytest_configure():
    """A run that is told to stop still closes its session, as it does after Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--pyroscope", metavar="URL", help="also push to this real Pyroscope")


def is_wanted(config, item):
    if item.get_closest_marker("pyroscope") and not config.getoption("--pyroscope", None):
        return False
    return not (arch.INAPPLICABLE and re.search(arch.INAPPLICABLE, item.nodeid))


def pytest_collection_modifyitems(config, items):
    """The rest are not skipped, since a skip means that something could be installed."""
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(config, item)])
    items[:] = [item for item in items if is_wanted(config, item)]


def required(find, *arguments):
    """What the machine lacks skips a test, except in CI, where it would hide the test for good."""
    try:
        return find(*arguments)
    except harness.MissingError as error:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        return give_up(str(error))


@contextlib.contextmanager
def checked_session(frequency=None):
    """With a daemon if a rate is given. Any daemon must account for its samples, and stop well."""
    with required(harness.Session) as session:
        if frequency is not None:
            session.start("--frequency", frequency)
        yield session
        print(session.log())
        if session.daemon:
            session.check()
            assert session.stop() == 0, session.log()


def module_session(frequency):
    """A fixture with one daemon for all of a module's tests."""

    @pytest.fixture(scope="module")
    def shared():
        with checked_session(frequency) as session:
            yield session

    return shared


@pytest.fixture
def session():
    with checked_session() as session:
        yield session


@pytest.fixture
def daemon(session):
    session.start("--frequency", 999)
    return session


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as terminal:
        yield terminal


@pytest.fixture
def idle(session):
    """A daemon that samples only what is attached."""
    session.start("--frequency", 0)
    return session


@pytest.fixture(params=["20", "24"], ids="node-{}".format)
def node(request):
    return required(harness.runtime, f"node{request.param}", "node")


@pytest.fixture
def runtime():
    """harness.runtime(), for a test to call."""
    return lambda name, command: required(harness.runtime, name, command)


@pytest.fixture
def typescript():
    return required(harness.from_environment, "JITPROF_TYPESCRIPT")
