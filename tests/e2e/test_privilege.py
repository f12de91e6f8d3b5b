"""Who may see and do what, and what the daemon's own processes may do."""

import contextlib
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from answers import assert_time, engine_of, proc_status
from harness import let_run, program, workload
from users import ALICE, BOB, CAROL, Peer

JITPROF_GID = 50100


def visible(session, uid, *selection, **options):
    """Which of the two users' programs `uid` sees."""
    names = session.folded(*(selection or ["--all"]), uid=uid, **options).names
    return {user for user, name in ((ALICE, "burn_50"), (BOB, "local_work")) if name in names}


def run_both(session):
    alices = session.run(workload("split"), 0.3, uid=ALICE)
    session.run(workload("symbols"), 0.3, uid=BOB)
    return alices.pid


def refused(session, *command, uid):
    done = session.command(*command, uid=uid, check=False)
    assert (done.returncode, done.stdout) == (1, ""), done
    assert done.stderr.strip()
    return done.stderr


def test_users_see_only_their_own(daemon):
    alices = run_both(daemon)
    seen = {uid: visible(daemon, uid) for uid in (0, ALICE, BOB, CAROL)}
    assert seen == {0: {ALICE, BOB}, ALICE: {ALICE}, BOB: {BOB}, CAROL: set()}
    assert visible(daemon, BOB, "--pid", alices) == set()


def test_users_cannot_read_the_store_directly(daemon):
    run_both(daemon)
    daemon.folded("--all")
    files = [path for path in (daemon.dir / "store").rglob("*") if path.is_file()]
    assert files
    for path in files:
        as_carol = {"user": CAROL, "group": CAROL, "extra_groups": []}
        assert subprocess.run(["test", "-r", path], check=False, **as_carol).returncode == 1


def test_users_reset_only_their_own(daemon):
    alices = run_both(daemon)
    daemon.command("ctl", "reset", "--pid", alices, uid=BOB, check=False)
    assert visible(daemon, 0) == {ALICE, BOB}
    daemon.command("ctl", "reset", "--all", uid=BOB)
    assert visible(daemon, 0) == {ALICE}
    daemon.command("ctl", "reset", "--all")
    assert visible(daemon, 0) == set()


def test_users_control_only_their_own(daemon):
    process = daemon.spawn(workload("split"), 600, uid=ALICE)
    refused(daemon, "attach", process.pid, uid=BOB)
    assert daemon.status()["recordings"] == []

    daemon.command("attach", process.pid, uid=ALICE)
    let_run(process, 0.2)
    refused(daemon, "ctl", "detach", process.pid, uid=BOB)
    assert [recording["live"] for recording in daemon.status()["recordings"]] == [True]
    assert daemon.status(uid=BOB)["recordings"] == []
    assert "burn_50" in daemon.folded(uid=ALICE).names
    assert "burn_50" not in daemon.folded(uid=BOB).names
    daemon.command("ctl", "detach", process.pid, uid=ALICE)


@pytest.mark.parametrize("request_", ["set frequency 7", "set depth 7", "shutdown"])
def test_users_cannot_control_the_daemon(daemon, request_):
    refused(daemon, "ctl", *request_.split(), uid=ALICE)
    status = daemon.status()
    assert (status["frequency"], status["depth"]) == (999, 2048)


def test_group_jitprof_sees_all(session):
    groups = session.root / "group"
    groups.write_text(f"root:x:0:\njitprof:x:{JITPROF_GID}:\n")
    bind = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@"', groups]
    session.start("--frequency", 999, prefix=bind)
    run_both(session)
    assert visible(session, CAROL, extra_groups=[JITPROF_GID]) == {ALICE, BOB}
    assert visible(session, CAROL, group=JITPROF_GID) == {ALICE, BOB}
    assert visible(session, CAROL, extra_groups=[JITPROF_GID + 1]) == set()
    pid = session.spawn("sleep", 600, uid=ALICE).pid
    session.command("ctl", "stack", pid, uid=CAROL, group=JITPROF_GID)


def test_connections_past_the_limit_are_closed_also_those_of_subordinate_uids(session):
    ranges = session.root / "subuid"
    ranges.write_text(f"{ALICE}:200000:10\n")
    bind = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/subuid && exec "$@"', ranges]
    session.start("--frequency", 0, prefix=bind)
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with contextlib.ExitStack() as stack:
        peers = [stack.enter_context(Peer(session, 200000 + i % 10)) for i in range(4096)]
        assert "error" not in peers[-1].ask("status")
        assert stack.enter_context(Peer(session, ALICE)).recv(1) == b""
        assert session.status(uid=BOB)["events"]["connections_over_limit"] == 1


def assert_belongs_to_root(daemon, name):
    assert_time(daemon.folded("--all").having(name), 0.3)
    for uid in (ALICE, BOB):
        assert name not in daemon.folded("--all", uid=uid).names


@pytest.mark.parametrize(
    ("owner", "mode"),
    [(0, 0o4755), (BOB, 0o4755), (0, 0o711)],
    ids=["setuid-root", "setuid-user", "unreadable"],
)
def test_a_privileged_program_belongs_to_root(daemon, owner, mode):
    if mode & 0o4000 and os.statvfs(daemon.root).f_flag & os.ST_NOSUID:
        pytest.skip("/tmp is mounted nosuid")
    binary = Path(shutil.copy(workload("split"), daemon.root))
    os.chown(binary, owner, owner)
    binary.chmod(mode)
    daemon.run(binary, 0.3, uid=ALICE)
    assert_belongs_to_root(daemon, "run_rounds")
    refused(daemon, "attach", daemon.spawn(binary, 600, uid=ALICE).pid, uid=ALICE)


def play_as(session, uid, scene):
    session.public(workload("libfirst.so"))
    return session.run(workload("scenes"), scene, 0.3, uid=uid)


def test_a_process_that_turns_undumpable_belongs_to_root(daemon):
    play_as(daemon, ALICE, "undumpable")
    assert_belongs_to_root(daemon, "scene_undumpable")


def test_a_user_gets_one_kernel_frame(daemon):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("perf_event_paranoid lets every user see kernel stacks")
    play_as(daemon, ALICE, "kernel")
    assert "vfs_read" in daemon.folded("--all").names

    saved = daemon.work / "saved.data"
    daemon.command("ctl", "dump", "--all", "-o", saved, uid=ALICE)
    for selection in ("--all", saved):
        stacks = daemon.folded(selection, uid=ALICE)
        assert stacks.share(lambda s: s.has("scene_kernel") and s.frames[-1] == "[kernel]") > 90
        assert all(stack.frames.count("[kernel]") <= 1 for stack in stacks)
        rows = daemon.report(selection, "--threshold", 0, uid=ALICE)["rows"]
        assert [row["name"] for row in rows if "kernel" in row["total_tiers"]] == ["[kernel]"]


def test_the_engine_holds_no_capabilities(daemon):
    daemon.run(workload("split"), 0.1)
    assert "burn_50" in daemon.folded("--all").names
    assert int(proc_status(daemon.daemon.pid)["CapEff"], 16) != 0
    engine = engine_of(daemon)
    for thread in Path(f"/proc/{engine}/task").iterdir():
        status = proc_status(thread.name)
        assert [int(status[f"Cap{kind}"], 16) for kind in ("Eff", "Prm", "Inh", "Amb")] == [0] * 4
        assert status["NoNewPrivs"] == "1"


def test_missing_privilege_is_a_clear_error(session):
    done = subprocess.run(
        [session.public(program("jitprofd")), "--session-dir", session.work / "mine",
         "--cgroup", session.cgroup],
        user=ALICE, group=ALICE, extra_groups=[], capture_output=True, text=True, timeout=60,
        check=False,
    )  # fmt: skip
    assert done.returncode == 1
    assert "root" in done.stderr or "CAP_" in done.stderr


@pytest.mark.parametrize("command", ["ctl status", "report", "attach 1"])
def test_a_stopped_daemon_is_a_clear_error(daemon, command):
    daemon.stop()
    assert "jitprofd" in refused(daemon, *command.split(), uid=0)


def test_a_missing_pid_is_a_clear_error(daemon):
    pid = daemon.run("true").pid
    assert str(pid) in refused(daemon, "attach", pid, uid=0)
