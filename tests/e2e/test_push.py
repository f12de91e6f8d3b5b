"""jitprof-push between a real daemon and a stand-in, or a real Pyroscope with --pyroscope URL."""

import base64
import contextlib
import json
import socket
import subprocess
import time
import uuid

import pyroscope
import pytest
from conftest import checked_session
from fakejit import FakeJit, Jitdump
from harness import program, strings, wait_until, workload
from pyroscope import StandIn

CONTAINER = "0123456789abcdef" * 4
QUICK = ("--interval", 1, "--delay", 0, "--since", "-10m")
SECRET = "s3cret=word"


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


def record_every_kind(session):
    session.run(workload("split"), 0.2, cgroup="system.slice/web@1.service", uid=1234)
    session.run(workload("scoped"), "split", 0.2, cgroup=f"system.slice/docker-{CONTAINER}.scope")
    session.run(program("jitprof-run"), "--alloc", "--", workload("allocs"), "api", 100)
    session.run(program("jitprof-run"), "--off-cpu", "--", "sleep", 0.2)
    end_second()


@pytest.fixture(scope="module")
def recorded():
    with checked_session(999) as session:
        record_every_kind(session)
        yield session


def end_second():
    """A second's samples are ready once it is over."""
    time.sleep(1.01 - time.time() % 1)


def push_once(session, url, state, *options, **run):
    arguments = ("--url", url, "--state-dir", state, "--once", *QUICK, *options)
    return session.command("push", *arguments, **run)


@contextlib.contextmanager
def pushing(session, url, *options):
    """Ends it with SIGKILL. Its messages go to push.log."""
    argv = [program("jitprof-push"), "--url", url, "--state-dir", session.root / "state", *QUICK]
    with (
        (session.root / "push.log").open("a") as log,
        subprocess.Popen(
            strings([*argv, *options]), env=session.environment, stderr=log
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def await_log(session, words):
    wait_until(lambda: words in (session.root / "push.log").read_text(), f"it logs {words}")


def await_all(session, server):
    total = session.report("--all")["cpu_ns"]
    wait_until(lambda: server.weight() >= total, "all is sent")
    assert server.weight() == total


def test_every_kind_arrives_once_with_labels(recorded, server, tmp_path):
    labels = ("--label", 'region=a "b", {c}=é', "--forward-label", "tenant")
    for _ in range(2):
        push_once(recorded, server.url + "/", tmp_path, *labels)

    def cpu(*selection):
        return recorded.report("--all", *selection)["cpu_ns"]

    assert server.weight(host=socket.gethostname(), region='a "b", {c}=é') == cpu() > 3e8
    assert sum(s.count for s in server.samples()) == recorded.report("--all")["samples"]
    assert server.weight("memory") == recorded.report("--all", "--alloc")["allocated_bytes"] > 0
    assert server.weight("off_cpu") == recorded.report("--all", "--off-cpu")["blocked_ns"] > 0
    web = {"unit": "web@1.service", "service_name": "web", "process": "split"}
    assert server.weight(**web) == cpu("--comm", "split")
    assert any(s.frames[0] == "_start" and "burn_50" in s.frames for s in server.samples(**web))
    assert server.weight(container=CONTAINER, tenant="b") == cpu("--label", "tenant=b") > 0
    assert not any("route" in series.labels for series in server.series)
    assert {path for path, _, _ in server.requests} == {pyroscope.PATH}
    assert [path.name for path in tmp_path.iterdir()] == ["state.json"]


def test_a_user_outside_the_group_sends_only_their_own(recorded, server):
    done = push_once(recorded, server.url, recorded.work / "own", uid=1234)

    assert {series.labels["unit"] for series in server.series} == {"web@1.service"}
    assert "the group jitprof sees all" in done.stderr


def test_outages_and_restarts_leave_no_gap(daemon, server):
    with pushing(daemon, server.url):
        daemon.run(workload("split"), 0.2)
        await_all(daemon, server)
        server.refuse = lambda body: (503, {}, "")
        daemon.run(workload("split"), 0.2)
        await_log(daemon, "HTTP 503; trying again in")
    daemon.run(workload("split"), 0.2)
    assert daemon.stop() == 0
    server.refuse = lambda body: None

    with pushing(daemon, server.url) as process:
        await_log(daemon, "jitprofd is set up but not running")
        daemon.start("--frequency", 999)
        daemon.run(workload("split"), 0.2)
        await_all(daemon, server)
        process.terminate()
        assert process.wait() == 0
    await_log(
        daemon, f"{daemon.report('--all')['samples']} samples sent so far, 0 refused, 0 lost; 0"
    )


def test_what_is_evicted_unsent_is_counted(session, server):
    session.start("--frequency", 999, "--store-size", "1M")
    push_once(session, server.url, session.root / "state")
    for uid in range(2000, 2100):
        session.run(workload("split"), 0.005, uid=uid)
    left = session.report("--all")["cpu_ns"]
    end_second()

    done = push_once(session, server.url, session.root / "state")

    evicted = session.status()["events"]["segments_evicted"]
    assert f"warning: {evicted} segments ({evicted} in all) left the store" in done.stderr
    assert server.weight() == left > 0


def test_a_name_that_comes_within_the_delay_is_sent(daemon, server):
    jit = FakeJit(daemon)
    dump, address = Jitdump(jit), jit.emit()
    buffered = dump.encode(address, b"tardy")

    with pushing(daemon, server.url, "--delay", 4):
        jit.call(0.2, address)
        assert "[generated code]" in jit.callees()
        time.sleep(1.2)
        dump.write(buffered)
        jit.end()
        await_all(daemon, server)

    assert sum(s.weight for s in server.samples() if "tardy" in s.frames) > 1e8
    assert not any("[generated code]" in s.frames for s in server.samples())


def test_an_invalid_request_is_dropped_and_counted(recorded, server, tmp_path):
    error = json.dumps({"code": "invalid_argument", "message": "too old"})
    server.refuse = lambda body: (400, {}, error) if b"memory" in body else None

    done = push_once(recorded, server.url, tmp_path)

    refused = recorded.report("--all", "--alloc")["samples"]
    assert "HTTP 400: too old" in done.stderr
    assert f", {refused} refused" in done.stderr
    assert server.weight() == recorded.report("--all")["cpu_ns"]


@pytest.mark.parametrize("status", [200, 307, 400, 401, 404])
def test_a_wrong_server_loses_nothing_and_leaks_nothing(recorded, server, tmp_path, status):
    credentials = tmp_path / "credentials"
    credentials.write_text(f"token={SECRET}\n")
    echo = json.dumps({"message": f"who is {SECRET}?"})
    options = (tmp_path / "state", "--credentials", credentials)

    with StandIn() as wrong:
        wrong.refuse = lambda body: (status, {"Location": server.url + pyroscope.PATH}, echo)
        done = push_once(recorded, wrong.url, *options, check=False)

    assert (done.returncode, server.requests) == (1, [])
    assert f"HTTP {status}: who is ***?" in done.stderr
    push_once(recorded, server.url, *options)
    assert server.weight() == recorded.report("--all")["cpu_ns"]
    assert server.requests[0][1]["Authorization"] == f"Bearer {SECRET}"


def test_tls_is_verified(recorded, tmp_path):
    def certify(name, address):
        files = (tmp_path / f"{name}.pem", tmp_path / f"{name}.key")
        argv = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN={name} -addext".split()
        argv += [f"subjectAltName=IP:{address}", "-out", files[0], "-keyout", files[1]]
        subprocess.run(argv, capture_output=True, check=True)
        return files

    right, other = certify("right", "127.0.0.1"), certify("other", "127.0.0.2")
    credentials = tmp_path / "credentials"
    credentials.write_bytes(
        f"\ufeff# c\r\nuser = me\r\npassword={SECRET} \r\ntenant=t\r\n".encode()
    )
    options = (tmp_path / "state", "--credentials", credentials)

    for certificate, trust in ((right, ()), (other, ("--ca-file", other[0]))):
        with StandIn(certificate) as server:
            done = push_once(recorded, server.url, *options, *trust, check=False)
        assert (done.returncode, server.requests) == (1, [])
        assert "certificate" in done.stderr
    with StandIn(right) as server:
        push_once(recorded, server.url, *options, "--ca-file", right[0])

    headers = server.requests[0][1]
    assert headers["Authorization"] == "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert headers["X-Scope-OrgID"] == "t"
    assert server.weight() == recorded.report("--all")["cpu_ns"]


def test_bad_input_sends_nothing(recorded, server, tmp_path):
    (tmp_path / "bare").write_text(SECRET)
    (tmp_path / "state.json").write_text("{")
    url = ("--url", server.url)

    for status, *arguments in (
        (2,),
        (2, "--url", server.url.removeprefix("http://")),
        (2, "--url", server.url.replace("//", f"//me:{SECRET}@")),
        (2, "--url", f"{server.url}?token={SECRET}"),
        (2, *url, "--label", "a-b=c"),
        (2, *url, "--label", "a=1", "--label", "a=2"),
        (2, *url, "--label", "__name__=x"),
        (2, *url, "--forward-label", "host"),
        (1, *url, "--credentials", tmp_path / "bare"),
        (1, *url),
    ):
        done = recorded.command("push", "--once", "--state-dir", tmp_path, *arguments, check=False)
        assert (done.returncode, "s3cret" in done.stderr) == (status, False), arguments
    assert server.requests == []


def test_only_push_loads_libcurl():
    programs = (path for path in program("jitprof-push").parent.glob("jitprof-*") if path.is_file())

    def libraries(path):
        return subprocess.run(["ldd", path], capture_output=True, text=True, check=True).stdout

    assert [path.name for path in programs if "libcurl" in libraries(path)] == ["jitprof-push"]


@pytest.mark.pyroscope
def test_a_real_pyroscope_gives_the_totals_back(recorded, tmp_path, request):
    url, run = request.config.getoption("--pyroscope"), uuid.uuid4().hex
    cpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
    alloc = "memory:alloc_space:bytes:space:bytes"
    blocked = "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds"

    # Until the server has compacted, only a query that names the service finds anything.
    labels = ("--label", f"service_name={run}", "--forward-label", "tenant")
    done = push_once(recorded, url, tmp_path, *labels)

    assert " 0 refused" in done.stderr
    for kind, labels, selection, key, name in (
        (cpu, {"host": socket.gethostname()}, (), "cpu_ns", "main"),
        (
            cpu,
            {"process": "split", "unit": "web@1.service"},
            ("--comm", "split"),
            "cpu_ns",
            "burn_50",
        ),
        (cpu, {"container": CONTAINER, "tenant": "b"}, ("--label", "tenant=b"), "cpu_ns", "main"),
        ("process_cpu:samples:count:cpu:nanoseconds", {}, (), "samples", "main"),
        (alloc, {}, ("--alloc",), "allocated_bytes", "main"),
        (blocked, {}, ("--off-cpu",), "blocked_ns", "do_syscall_64"),
    ):
        total, names = pyroscope.query(url, kind, service_name=run, **labels)
        print(kind, labels, total)
        assert total == recorded.report("--all", *selection)[key] > 0
        assert name in names
