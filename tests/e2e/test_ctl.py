"""jitprof-ctl, and the selections that it shares with reports."""

import re
import shutil
import time

import pytest
from commands import burnt, files
from harness import children_of, has_ended, wait_until, workload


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
    for time_only in ("since", "until"):
        header = daemon.command("report", f"--{time_only}", between).stdout
        assert header.startswith(f"Profile of the history {time_only} 2")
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
