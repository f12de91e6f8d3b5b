"""What every command does with wrong usage, and with a daemon that is missing or misbehaves."""

import re
import socket

import pytest
from commands import PIPES, finish
from harness import program


@pytest.mark.parametrize(
    "line",
    [
        "attach",
        "attach node",
        "attach 0",
        "attach -d 0 1",
        "attach -F 0 1",
        "run",
        "run --",
        "run -F fast true",
        "run -F",
        "run -F0 true",
        "ctl",
        "ctl frobnicate",
        "ctl status --format xml",
        "ctl status now",
        "ctl set frequency",
        "ctl detach",
        "ctl stack",
        "ctl stack node",
        "ctl stack 1 --format folded",
        "ctl dump --since soon",
        "ctl reset",
        "ctl reset --cgroup=",
        "ctl reset --all jitprof.data",
        "ctl shutdown now",
        "top --native some",
    ],
)
def test_wrong_usage(session, line):
    done = session.command(*line.split(), check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"jitprof-\w+: .* --help`\n", done.stderr)


@pytest.mark.parametrize("line", ["attach", "run", "ctl", "ctl dump", "ctl set"])
def test_help_and_version(session, line):
    assert f"Usage:\n  jitprof-{line} " in session.command(*line.split(), "--help").stdout
    assert re.fullmatch(r"jitprof-\w+ [\d.]+\n", session.command(*line.split(), "--version").stdout)


@pytest.mark.parametrize("line", ["attach 1", "ctl status", "ctl stack 1", "ctl dump", "report"])
def test_no_daemon(session, line):
    done = session.command(*line.split(), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no jitprofd is running" in done.stderr
    assert "jitprof-run" in done.stderr


def test_a_socket_path_that_is_too_long(session):
    session.environment["JITPROF_SESSION_DIR"] = str(session.dir / ("x" * 100))
    assert "too long" in session.command("ctl", "status", check=False).stderr


@pytest.mark.parametrize(
    ("answer", "message"),
    [(b"", "closed the connection"), (b"hello\n", "not this release"), (None, "did not answer")],
)
def test_a_daemon_that_misbehaves(session, answer, message):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(session.dir / "socket"))
        listener.listen()
        process = session.spawn(program("jitprof-ctl"), "status", **PIPES, text=True)
        if answer is not None:
            with listener.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(answer)
        done = finish(process)
    assert done.returncode == 1
    assert message in done.stderr
