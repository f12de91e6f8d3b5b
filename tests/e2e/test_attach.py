"""jitprof-attach, as people and scripts use it."""

import re
import subprocess

import pytest
from commands import PIPES, burnt, finish, live_recordings
from harness import PATIENCE, program, wait_until, workload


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
    terminal.expect("\rRecording for 500 s [")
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
