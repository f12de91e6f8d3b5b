"""Fixtures: each machine boots once for its file, and each test finds the service running."""

import os

import pytest
from machines import Container, Guest

# It has a stage of its own, with another build.
collect_ignore = [] if os.environ.get("JITPROF_ARM64_ROOT") else ["test_arm64.py"]


def serving(machine):
    machine.run("systemctl reset-failed", check=False)
    machine.run("systemctl start jitprofd || { journalctl --unit=jitprofd >&2; exit 1; }")
    yield machine
    print(machine.journal())
    machine.run("systemctl stop 'workload-*'")


@pytest.fixture(scope="module")
def booted_container():
    with Container() as machine:
        yield machine


@pytest.fixture(scope="module")
def booted_guest():
    with Guest() as machine:
        yield machine


@pytest.fixture
def container(booted_container):
    yield from serving(booted_container)


@pytest.fixture
def guest(booted_guest):
    yield from serving(booted_guest)
