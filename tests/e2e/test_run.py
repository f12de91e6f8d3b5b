"""jitprof-run, as people and scripts use it."""

import os
import re
import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest
from commands import PIPES, burnt, files, finish, live_recordings
from harness import PATIENCE, children_of, program, wait_until, workload
from odd_node import odd_node

USER = 54321
HARMLESS_SWITCHES = (b"ENABLE_JITPROFILING=", b"PHP_INI_SCAN_DIR=", b"DENO_V8_FLAGS=", b"LUA_INIT=")

# Prints each signal that it gets, and exits at SIGTERM.
LISTENER = """
import signal
signals = {signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print("listening", flush=True)
while (number := signal.sigwait(signals)) != signal.SIGTERM:
    print("got", number.name, flush=True)
"""


@pytest.fixture
def alone(session):
    """No daemon runs, and a private one must leave nothing behind."""
    temporary = session.root / "tmp"
    temporary.mkdir()
    temporary.chmod(0o1777)
    session.environment["TMPDIR"] = str(temporary)
    yield session
    assert not list(temporary.iterdir())


@pytest.fixture(params=["idle", "alone"], ids=["shared", "private"])
def either(request):
    return request.getfixturevalue(request.param)


def start_run(session, *arguments, **options):
    return session.spawn(program("jitprof-run"), *arguments, **{**PIPES, "text": True, **options})


def run(session, *arguments, **options):
    return finish(start_run(session, *arguments, **options))


def test_run_saves_the_command_and_its_children(either):
    done = run(either, "--", "sh", "-c", '"$0" 0.3; "$0" 0.3', workload("split"))
    assert (done.returncode, done.stdout) == (0, "")
    assert re.fullmatch(r"jitprof-run: saved \d+ samples to jitprof.data.*\n", done.stderr)
    assert files(either) == ["jitprof.data"]
    assert stat.S_IMODE((either.work / "jitprof.data").stat().st_mode) == 0o600
    assert burnt(either, "jitprof.data") == pytest.approx(0.6, rel=0.3)
    assert "jitprof.data (sh -c" in either.command("report", "jitprof.data").stdout


def test_run_passes_streams_arguments_and_status(either):
    script = 'cat; printf "%s|" "$@"; echo oops >&2; exit 42'
    done = finish(start_run(either, "sh", "-c", script, "sh", "-o", "--", "", "é"), "input\n")
    assert (done.returncode, done.stdout) == (42, "input\n-o|--||é|")
    assert done.stderr.startswith("oops\n")
    assert files(either) == ["jitprof.data"]


def test_run_leaves_what_the_command_inherits(either):
    def unusual():
        for number in (signal.SIGHUP, signal.SIGPIPE, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    def seen(*prefix):
        commands = ["env"], ["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]
        lines = []
        for command in commands:
            argv = ["bash", "-c", 'exec "$@" 7</dev/null <&-', "bash", *prefix, *command]
            done = finish(either.spawn(*argv, **PIPES, preexec_fn=unusual))
            assert done.returncode == 0, done.stderr
            lines += done.stdout.splitlines()
        added = HARMLESS_SWITCHES if either.daemon else (*HARMLESS_SWITCHES, b"JITPROF_SESSION_DIR")
        return [line for line in lines if not line.startswith(added)]

    assert seen(program("jitprof-run"), "--") == seen()


def test_run_dies_of_the_commands_signal(either):
    assert run(either, "sh", "-c", "kill -USR1 $$").returncode == -signal.SIGUSR1
    assert files(either) == ["jitprof.data"]


def test_run_passes_signals_on(either):
    process = start_run(either, sys.executable, "-c", LISTENER)
    assert process.stdout.readline() == "listening\n"
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        process.send_signal(number)
        assert process.stdout.readline() == f"got {number.name}\n"
    process.terminate()
    assert finish(process).returncode == 0
    assert files(either) == ["jitprof.data"]


def test_run_does_not_double_the_terminals_signals(either, terminal):
    process = start_run(either, sys.executable, "-c", LISTENER, **terminal.popen)
    terminal.expect("listening")
    # Stopped, it can pass a copy on only after the command has taken the original.
    process.send_signal(signal.SIGSTOP)
    terminal.type("\x03")
    terminal.expect("got SIGINT")
    process.send_signal(signal.SIGCONT)
    process.terminate()
    terminal.expect("saved")
    assert process.wait(PATIENCE) == 0
    assert terminal.text.count("got SIGINT") == 1


def test_run_passes_on_a_hangup(either, terminal):
    process = start_run(either, "sh", "-c", "echo started; exec sleep 1000", **terminal.popen)
    terminal.expect("started")
    terminal.close()
    assert process.wait(PATIENCE) == -signal.SIGHUP
    assert files(either) == ["jitprof.data"]


def test_run_saves_when_its_process_group_is_terminated(either):
    """As timeout(1) does it."""
    script = '"$0" 0.3; echo burnt; exec sleep 1000'
    process = start_run(either, "sh", "-c", script, workload("split"), start_new_session=True)
    assert process.stdout.readline() == "burnt\n"
    os.killpg(process.pid, signal.SIGTERM)
    assert finish(process).returncode == -signal.SIGTERM
    assert burnt(either, "jitprof.data") > 0


def test_a_killed_run_leaves_nothing_behind(either):
    process = start_run(either, "sh", "-c", 'echo "$JITPROF_SESSION_DIR"; exec cat')
    session_dir = Path(process.stdout.readline().strip())
    assert (session_dir / "socket").is_socket()
    process.kill()
    finish(process)
    events = either.cgroup / "cgroup.events"
    wait_until(lambda: "populated 0" in events.read_text(), "all of its processes have ended")
    assert session_dir.exists() == bool(either.daemon)
    assert not (either.daemon and live_recordings(either))
    assert files(either) == []


def test_run_keeps_the_previous_profile(idle):
    profile = idle.work / "jitprof.data"
    profile.write_text("first")
    run(idle, "true")
    assert (idle.work / "jitprof.data.old").read_text() == "first"
    second = profile.read_bytes()
    run(idle, "true")
    assert (idle.work / "jitprof.data.old").read_bytes() == second
    assert files(idle) == ["jitprof.data", "jitprof.data.old"]


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("./jitprof.data", 126)])
def test_a_command_that_cannot_start_changes_no_file(either, command, status):
    (either.work / "jitprof.data").write_text("earlier")
    done = run(either, command)
    assert done.returncode == status
    assert f"cannot run {command}" in done.stderr
    assert files(either) == ["jitprof.data"]
    assert (either.work / "jitprof.data").read_text() == "earlier"


@pytest.mark.parametrize("output", ["missing/profile", ".", "", "blocked"])
def test_run_checks_its_output_first(session, output):
    (session.work / "blocked.old").mkdir()
    done = run(session, "-o", output, "touch", "ran")
    assert done.returncode == 1
    assert "cannot write" in done.stderr
    assert files(session) == ["blocked.old"]


def test_run_replaces_no_pipe_or_link(idle):
    os.mkfifo(idle.work / "pipe")
    process = start_run(idle, "-o", "pipe", workload("split"), 0.2)
    (idle.work / "target").write_bytes((idle.work / "pipe").read_bytes())
    assert finish(process).returncode == 0
    assert (idle.work / "pipe").is_fifo()
    assert burnt(idle, "target") > 0

    (idle.work / "link").symlink_to("target")
    assert run(idle, "-o", "link", "true").returncode == 0
    assert (idle.work / "link").is_symlink()
    assert files(idle) == ["link", "pipe", "target", "target.old"]
    assert burnt(idle, "link") == 0


def test_run_replaces_no_device(idle):
    os.mknod(idle.work / "null", stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
    run(idle, "-o", "null", "true")
    assert (idle.work / "null").is_char_device()
    assert files(idle) == ["null"]


def test_run_outside_the_daemons_cgroup_uses_a_private_one(idle):
    idle.command("run", workload("split"), 0.2)
    assert burnt(idle, "jitprof.data") > 0
    assert idle.status()["samples"] == 0


def test_values_may_be_attached_to_short_options(idle):
    done = run(idle, "-F99", "-o", "-Fx.data", "echo", "-F99", "-ofile")
    assert (done.returncode, done.stdout) == (0, "-F99 -ofile\n"), done.stderr
    idle.command("ctl", "dump", "./-Fx.data", "-ocopy.data")
    assert files(idle) == ["-Fx.data", "copy.data"]
    assert "at 99 Hz" in idle.command("report", "./-Fx.data").stdout


def test_run_warns_of_a_runtime_that_gives_no_names(either):
    script = "while (process.cpuUsage().user < 6e5);"
    node = odd_node(either)
    assert run(either, node, "-e", script).stderr.count("--perf-prof") == 1
    named = run(either, node, "--perf-prof", "-e", script)
    assert named.returncode == 0
    assert "warning" not in named.stderr


def start_run_with_sudo(session, rule, *arguments, shell=(), **options):
    """As USER, under the real sudo, in a mount namespace with its own users and sudoers."""
    assert shutil.which("sudo")
    password = "$1$salt$ez2vlPGdaLYkJam5pWs/Y1"  # "secret"
    contents = {
        "passwd": f"root:*:0:0::/:/bin/sh\ntester:{password}:{USER}:{USER}::/:/bin/sh\n",
        "sudoers": f"Defaults use_pty, !fqdn, !syslog, !lecture, !mail_no_user\n{rule}\n",
    }
    script = "set -e; mount -t tmpfs none /run\n"
    for name, text in contents.items():
        (session.root / name).write_text(text)
        (session.root / name).chmod(0o444)
        script += f"mount --bind {session.root / name} /etc/{name}\n"
    script += f'exec setpriv --reuid {USER} --regid {USER} --clear-groups "$@"'
    session.public(program("jitprofd"))
    argv = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        *shell,
        session.public(program("jitprof-run")),
    ]
    return session.spawn(*argv, *arguments, **{**PIPES, "text": True, **options})


def test_only_the_private_daemon_is_elevated(alone):
    command = ["sh", "-c", 'id -u; "$0" 0.3', alone.public(workload("split"))]
    done = finish(start_run_with_sudo(alone, "tester ALL=NOPASSWD: ALL", *command))
    assert (done.returncode, done.stdout) == (0, f"{USER}\n"), done.stderr
    assert (alone.work / "jitprof.data").stat().st_uid == USER
    assert burnt(alone, "jitprof.data") > 0


def test_sudo_asks_on_the_terminal_and_then_leaves_it_to_the_command(alone, terminal):
    # A shell can lose a Ctrl-C that comes just as it calls exec.
    script = "echo started; exec sed -u 's/^/read /'"
    process = start_run_with_sudo(alone, "tester ALL=ALL", "sh", "-c", script, **terminal.popen)
    terminal.expect("to start jitprofd: ")
    terminal.type("secret\n")
    terminal.expect("started")
    terminal.type("this\n")
    terminal.expect("read this")
    terminal.type("\x03")
    terminal.expect("saved")
    assert process.wait(PATIENCE) == -signal.SIGINT


def test_a_run_under_sudo_can_be_suspended_and_resumed(alone, terminal):
    shell = ["bash", "-mc", '"$@"; echo suspended; fg >/dev/null; echo "status $?"', "bash"]
    script = 'echo started; read line; echo "read $line"'
    rule = "tester ALL=NOPASSWD: ALL"
    start_run_with_sudo(alone, rule, "sh", "-c", script, shell=shell, **terminal.popen)
    terminal.expect("started")
    terminal.type("\x1a")
    terminal.expect("suspended\r")
    terminal.type("this\n")
    terminal.expect("status ")
    assert "read this" in terminal.text
    assert files(alone) == ["jitprof.data"]


def test_a_run_killed_at_sudos_prompt_leaves_nothing_behind(alone, terminal):
    shell = ["sh", "-c", '"$@"; read line', "sh"]  # so that the terminal does not hang up
    process = start_run_with_sudo(
        alone, "tester ALL=ALL", "touch", "ran", shell=shell, **terminal.popen
    )
    terminal.expect("to start jitprofd: ")
    os.kill(children_of(process.pid)[0], signal.SIGKILL)
    procs = alone.cgroup / "cgroup.procs"
    wait_until(lambda: procs.read_text().split() == [str(process.pid)], "only the shell is left")
    assert files(alone) == []


def test_a_run_under_sudo_saves_when_its_process_group_is_terminated(alone):
    command = ["sh", "-c", "echo started; exec sleep 1000"]
    rule = "tester ALL=NOPASSWD: ALL"
    process = start_run_with_sudo(alone, rule, *command, start_new_session=True)
    assert process.stdout.readline() == "started\n"
    os.killpg(process.pid, signal.SIGTERM)
    assert "saved" in finish(process).stderr


def test_run_says_when_sudo_refuses(alone):
    done = finish(start_run_with_sudo(alone, "Defaults !authenticate", "touch", "ran"))
    assert done.returncode == 1
    assert "through sudo" in done.stderr
    assert files(alone) == []
