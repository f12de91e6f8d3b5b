"""jitprof-attach, jitprof-run and jitprof-ctl, as people and scripts use them."""

import contextlib
import fcntl
import os
import re
import select
import shutil
import signal
import socket
import stat
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from harness import PATIENCE, children_of, has_ended, program, wait_until, workload
from odd_node import odd_node

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
USER = 54321

# Prints each signal that it gets, and exits at SIGTERM.
LISTENER = """
import signal
signals = {signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print("listening", flush=True)
while (number := signal.sigwait(signals)) != signal.SIGTERM:
    print("got", number.name, flush=True)
"""


class Terminal:
    """A pseudo-terminal; `popen` makes it a process's streams and controlling terminal."""

    def __init__(self):
        self.master, self.slave = os.openpty()
        self.text = ""
        self.popen = {
            **dict.fromkeys(PIPES, self.slave),
            "start_new_session": True,
            "preexec_fn": self._control,
        }

    @staticmethod
    def _control():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        # Tests that run in the background inherit these as ignored.
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)

    def expect(self, text):
        while text not in self.text:
            assert select.select([self.master], [], [], PATIENCE)[0], self.text
            self.text += os.read(self.master, 4096).decode(errors="replace")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def close(self):
        for fd in (self.master, self.slave):
            with contextlib.suppress(OSError):
                os.close(fd)
        self.master = self.slave = -1


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as terminal:
        yield terminal


@pytest.fixture
def idle(session):
    """A daemon that samples only what is attached."""
    session.start("--frequency", 0)
    return session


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


def finish(process, feed=None):
    stdout, stderr = process.communicate(feed, PATIENCE)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(session, *arguments, **options):
    return finish(start_run(session, *arguments, **options))


def files(session):
    return sorted(path.name for path in session.work.iterdir())


def burnt(session, *selection):
    """The seconds that the selection has in the split workload's loop."""
    return session.folded(*selection).having("main", "run_rounds").seconds


def live_recordings(session):
    return [recording for recording in session.status()["recordings"] if recording["live"]]


# jitprof-run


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
        return [line for line in lines if either.daemon or b"JITPROF_SESSION_DIR" not in line]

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


def test_run_warns_of_a_runtime_that_gives_no_names(either):
    script = "for (const end = Date.now() + 1000; Date.now() < end; );"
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


# jitprof-attach


def test_attach_returns_and_records_until_detached(idle):
    first, second = (idle.spawn(workload("split"), 1000) for _ in range(2))
    done = idle.command("attach", first.pid)
    assert done.stdout.startswith(f"split (pid {first.pid}): ")
    [recording] = live_recordings(idle)
    assert (recording["frequency"], recording["pids"]) == (999, [first.pid])
    assert f"pid {first.pid} at 999 Hz" in idle.command("ctl", "status").stdout
    wait_until(lambda: burnt(idle), "there are samples")

    idle.command("ctl", "detach", first.pid)
    assert not live_recordings(idle)
    assert burnt(idle) > 0
    assert burnt(idle, "--pid", second.pid) == 0


@pytest.mark.parametrize("flags", [[], ["--perf-prof"]])
def test_attach_says_where_names_come_from(idle, flags):
    script = "console.log('up'); setInterval(() => {}, 1000)"
    node = idle.spawn("/usr/bin/node", *flags, "-e", script, stdout=subprocess.PIPE)
    node.stdout.readline()
    done = idle.command("attach", node.pid)
    assert re.search(r"V8 \d+\.\d+", done.stdout)
    assert ("jitdump" in done.stdout) == bool(flags)
    assert "its memory" in done.stdout
    assert "--perf-prof" not in done.stderr


def test_attach_for_a_time_waits_and_detaches(idle):
    target = idle.spawn(workload("split"), 1000)
    done = idle.command("attach", "-F", 500, "-d", 1, target.pid)
    assert re.fullmatch(r"jitprof-attach: recorded .* at 500 Hz; .*\n", done.stderr)
    assert not live_recordings(idle)
    assert burnt(idle) > 0


def test_attach_shows_progress_and_detaches_on_interrupt(idle, terminal):
    target = idle.spawn("sleep", 1000)
    process = idle.spawn(program("jitprof-attach"), "-d", 500, target.pid, **terminal.popen)
    terminal.expect(" of 500 s\rRecording [")
    assert live_recordings(idle)
    terminal.type("\x03")
    terminal.expect("until interrupted")
    assert process.wait(PATIENCE) == 0
    assert not live_recordings(idle)
    assert target.poll() is None


def test_attach_ends_when_all_targets_have_exited(idle):
    first, second = (idle.spawn("sleep", 1000) for _ in range(2))
    process = idle.spawn(program("jitprof-attach"), "-d", 1000, first.pid, second.pid, **PIPES)
    process.stdout.readline()
    first.kill()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.3)
    second.kill()
    done = finish(process)
    assert done.returncode == 0, done.stderr
    assert b"had exited" in done.stderr


def test_attach_fails_if_the_daemon_stops(idle):
    target = idle.spawn("sleep", 1000)
    process = idle.spawn(program("jitprof-attach"), "-d", 1000, target.pid, **PIPES)
    process.stdout.readline()
    idle.stop()
    done = finish(process)
    assert done.returncode == 1
    assert b"jitprofd stopped" in done.stderr


def test_attach_names_a_pid_that_it_cannot_record(idle):
    gone = idle.run("true")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as outside:
        for pid in (gone.pid, outside.pid):
            done = idle.command("attach", pid, check=False)
            assert (done.returncode, done.stdout) == (1, "")
            assert str(pid) in done.stderr


# Selections and jitprof-ctl


def test_the_default_selection_is_the_latest_recording_or_recent_history(daemon):
    def pids_of(*selection):
        daemon.command("ctl", "dump", *selection)
        return {pid for pid in (earlier, later) if burnt(daemon, "jitprof.data", "--pid", pid)}

    earlier = daemon.run(workload("split"), 0.2).pid
    later = daemon.spawn(workload("split"), 1000).pid
    wait_until(lambda: burnt(daemon, "--pid", later), "there are samples")
    assert "the last 5 minutes" in daemon.command("report").stdout
    assert pids_of() == {earlier, later}

    daemon.command("attach", "-d", 0.5, later)
    assert f"the recording of pid {later}" in daemon.command("report").stdout
    assert pids_of() == {later}
    assert pids_of("--all") == pids_of("--comm", "split") == {earlier, later}


def test_selectors_as_people_type_them(daemon):
    (daemon.work / "alias").symlink_to(workload("split"))
    daemon.run(workload("split"), 0.2, cgroup="web/one")
    between = f"@{time.time()}"
    daemon.run(workload("split"), 0.2, cgroup="webb")

    first, both = burnt(daemon, "--until", between), burnt(daemon, "--since", "10 min ago")
    assert 0 < first < both
    assert burnt(daemon, "--cgroup", daemon.cgroup / "web") == pytest.approx(first)
    assert burnt(daemon, "--exe", "./alias") == pytest.approx(both)


def test_a_dump_is_read_with_the_daemon_gone(daemon):
    pid = daemon.run(workload("split"), 0.3).pid
    daemon.command("ctl", "dump", "--pid", pid)
    live = daemon.command("report", "--pid", pid, "--format", "folded").stdout
    assert "burn_50" in live

    monitor = daemon.daemon.pid
    engine = children_of(monitor)
    daemon.command("ctl", "shutdown")
    assert daemon.command("ctl", "status", check=False).returncode == 1
    assert daemon.wait_for_daemon() == 0
    wait_until(lambda: all(map(has_ended, engine)), "the engine has ended")

    down = daemon.command("report", check=False)
    assert down.returncode == 1
    assert "set up but not running" in down.stderr

    shutil.rmtree(daemon.dir / "store")
    saved = daemon.command("report", "--format", "folded").stdout
    assert sorted(saved.splitlines()) == sorted(live.splitlines())
    assert f"jitprof.data (pid {pid})" in daemon.command("report").stdout
    assert "Samples taken" in daemon.command("report", "--counters").stdout


def test_a_dump_that_fails_leaves_the_previous_one(session):
    (session.work / "jitprof.data").write_text("earlier")
    (session.work / "notes.txt").write_text("not a profile\n" * 100)
    done = session.command("ctl", "dump", "notes.txt", check=False)
    assert done.returncode == 1
    assert "notes.txt is not a jitprof profile" in done.stderr
    assert files(session) == ["jitprof.data", "notes.txt"]
    assert (session.work / "jitprof.data").read_text() == "earlier"


def test_reset_deletes_only_what_is_selected(daemon):
    first, second = (daemon.run(workload("split"), 0.2).pid for _ in range(2))
    kept = burnt(daemon, "--pid", second)
    done = daemon.command("ctl", "reset", "--pid", first)
    assert re.search(r"deleted [1-9]\d* samples", done.stderr)
    assert burnt(daemon, "--all") == pytest.approx(kept)
    daemon.command("ctl", "reset", "--all")
    assert burnt(daemon, "--all") == 0


def test_set_changes_what_status_shows(idle):
    for key, value in (("frequency", 97), ("depth", 64), ("store-size", "64M")):
        idle.command("ctl", "set", key, value)
    for key, value in (("frequency", "fast"), ("colour", "red")):
        assert idle.command("ctl", "set", key, value, check=False).returncode == 1
    status = idle.status()
    assert (status["frequency"], status["depth"], status["store_size"]) == (97, 64, 64 << 20)
    assert re.search(r"Frequency +97 Hz", idle.command("ctl", "status").stdout)


# Errors


@pytest.mark.parametrize(
    "line",
    [
        "attach",
        "attach node",
        "attach 0",
        "attach -d 0 1",
        "attach -F 0 1",
        "attach --gc 1",
        "run",
        "run --",
        "run -F fast true",
        "ctl",
        "ctl frobnicate",
        "ctl status --format xml",
        "ctl status now",
        "ctl set frequency",
        "ctl detach",
        "ctl dump --since soon",
        "ctl reset",
        "ctl reset --cgroup=",
        "ctl reset --all jitprof.data",
        "ctl shutdown now",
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


@pytest.mark.parametrize("line", ["attach 1", "ctl status", "ctl dump", "report"])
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
