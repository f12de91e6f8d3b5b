"""Whatever one user puts where the daemon looks for names, it neither leaks nor blocks."""

import contextlib
import os
import socket
import stat
from pathlib import Path
from subprocess import PIPE

import formats
import harness
import pytest
import stalling
from answers import UNNAMED, engine_of
from arch import LEAF
from conftest import module_session, required
from fakejit import RX, FakeJit
from harness import let_run, wait_until, workload
from users import ALICE, BOB, PYTHON, Peer, assert_is_served, count_of, public_jit

JOB_THREADS_PER_USER = 8
CENSUSES_PER_USER = 4


shared = module_session(999)


@contextlib.contextmanager
def mounted(session):
    with contextlib.closing(required(stalling.Stalling, session, ALICE)) as filesystem:
        yield filesystem


def plant(path, content, uid, mode):
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    os.chown(path, uid, uid)
    path.chmod(mode)
    return path


def names_in(session, jit):
    """What root, and so anyone, is told that it called."""
    return set(jit.callees()) | session.folded("--pid", jit.pid, uid=ALICE).names & {"secret"}


def dump_of(pid, address):
    return formats.dump_header(pid) + formats.dump_load(pid, address, LEAF, b"secret", 1)


IMPOSTORS = {
    "symlink": lambda path, secret: path.symlink_to(secret),
    "hard link": lambda path, secret: os.link(secret, path),
    "fifo": lambda path, _: os.mkfifo(path),
    "device": lambda path, _: os.mknod(path, stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev),
    "folder": lambda path, _: path.mkdir(),
}


@pytest.mark.parametrize("kind", IMPOSTORS)
def test_a_map_or_dump_that_is_something_else(shared, kind):
    jit = FakeJit(shared, uid=ALICE)
    address = jit.emit()
    map_, dump = Path(f"/tmp/perf-{jit.pid}.map"), shared.work / f"jit-{jit.pid}.dump"
    contents = {
        map_: formats.map_line(address, len(LEAF), b"secret"),
        dump: dump_of(jit.pid, address),
    }
    before = count_of(shared, "maps_foreign")
    for path, content in contents.items():
        IMPOSTORS[kind](path, plant(shared.root / path.name, content, BOB, 0o600))
        if kind != "hard link":
            os.lchown(path, ALICE, ALICE)
    try:
        jit.ask("open", os.O_PATH, data=bytes(dump))  # which needs no permission
        jit.call(0.1, address)
        assert names_in(shared, jit) == {UNNAMED}
        assert count_of(shared, "maps_foreign") == before + 1
    finally:
        (map_.rmdir if kind == "folder" else map_.unlink)()


@pytest.mark.parametrize("file", ["dump", "map"])
def test_a_spell_as_roots_process_opens_no_file(shared, file):
    jit = FakeJit(shared, uid=ALICE)
    address = jit.emit()
    if file == "dump":
        dump = plant(shared.work / f"jit-{jit.pid}.dump", dump_of(jit.pid, address), BOB, 0o600)
        jit.ask("open", os.O_PATH, data=bytes(dump))
    else:
        line = formats.map_line(address, len(LEAF), b"secret")
        plant(Path(f"/tmp/perf-{jit.pid}.map"), line, 0, 0o600)
    for dumpable in (False, True):
        jit.ask("dumpable", int(dumpable))
        jit.call(0.1, address)
        assert names_in(shared, jit) == {UNNAMED}


def jit_in(session, filesystem):
    become = [f"--setuid={ALICE}", f"--setgid={ALICE}"]
    jit = FakeJit(session, *filesystem.enter, *become, public_jit(session))
    return jit, jit.emit()


def stall_everything(session, filesystem, operation):
    """More binaries, maps and dumps than a user has threads for, or the daemon workers."""
    jits = []
    with session.paused():
        for _ in range(JOB_THREADS_PER_USER):
            jit, address = jit_in(session, filesystem)
            name = f"jit-{jit.pid}.dump"
            filesystem.files[name] = dump_of(jit.pid, address)
            jit.map(protection=RX, fd=jit.ask("open", 0, data=bytes(filesystem.path / name)))
            filesystem.files[str(jit.pid)] = formats.map_line(address, len(LEAF), b"mapped")
            filesystem.bind(str(jit.pid), f"/tmp/perf-{jit.pid}.map")
            jit.call(0.01, address)
            jits.append((jit, address))
        for name in ("first", "second"):
            filesystem.files[name] = workload("split").read_bytes()
            become = [f"--setuid={ALICE}", f"--setgid={ALICE}"]
            session.spawn(*filesystem.enter, *become, filesystem.path / name, 0.05).wait()
        filesystem.stalled = {operation}
    wait_until(lambda: filesystem.n_stalled, "the daemon has stalled on it")
    return jits


@pytest.mark.parametrize("operation", ["GETATTR", "OPEN", "READ", "FLUSH"])
def test_a_stalled_filesystem_holds_up_no_other_user(shared, operation):
    with mounted(shared) as filesystem:
        (jit, address), *_ = stall_everything(shared, filesystem, getattr(stalling, operation))
        assert_is_served(shared, BOB)
        if operation != "FLUSH":
            jit.call(0.02, address)
            shared.folded("--all", uid=BOB)
            assert shared.status()["pending"], "the report waited for another user's samples"


def test_roots_reports_stop_waiting_for_a_stalled_user(shared):
    with mounted(shared) as filesystem:
        (jit, address), *_ = stall_everything(shared, filesystem, stalling.READ)

        def leaves_samples_waiting():
            jit.call(0.02, address)
            shared.folded("--all")
            return shared.status()["pending"]

        wait_until(leaves_samples_waiting, "root's report does not wait for her samples")
        assert_is_served(shared, BOB)
    assert shared.folded("--pid", jit.pid).seconds


def test_a_stalled_user_cannot_use_up_the_descriptors(shared):
    held = Path(f"/proc/{engine_of(shared)}/fd")
    reader, passed = socket.socketpair()
    with mounted(shared) as filesystem, passed:
        stall_everything(shared, filesystem, stalling.READ)
        wait_until(lambda: filesystem.n_stalled >= JOB_THREADS_PER_USER, "all have stalled")
        before, refused = len(os.listdir(held)), count_of(shared, "connections_over_limit")
        for _ in range(20):
            with shared.paused():
                for _ in range(100):
                    with Peer(shared, ALICE) as alice:
                        socket.send_fds(alice, [b"{"], [passed.fileno()] * 8)
            shared.status()
        wait_until(
            lambda: count_of(shared, "connections_over_limit") > refused + 1800, "she is refused"
        )
        assert len(os.listdir(held)) < before + 1024 + 100
        assert_is_served(shared, BOB)
    with reader:
        reader.settimeout(harness.PATIENCE)
        assert reader.recv(1) == b"", "every copy has been closed"
    assert_is_served(shared, ALICE)


def test_censuses_that_pile_up_behind_a_stall_are_refused_and_counted(shared):
    with mounted(shared) as filesystem, contextlib.ExitStack() as peers:
        (jit, _), *_ = stall_everything(shared, filesystem, stalling.READ)
        wait_until(lambda: filesystem.n_stalled >= JOB_THREADS_PER_USER, "all have stalled")
        before = count_of(shared, "commands_over_limit")
        for _ in range(CENSUSES_PER_USER + 1):
            alice = peers.enter_context(Peer(shared, ALICE))
            alice.send(b'{"version": 1, "command": "heap", "pid": %d}\n' % jit.pid)
        wait_until(lambda: count_of(shared, "commands_over_limit") == before + 1, "one is refused")
        assert "too many" in peers.enter_context(Peer(shared, ALICE)).ask("heap")["error"]
        bobs = shared.spawn("sleep", 600, uid=BOB)
        assert "error" not in peers.enter_context(Peer(shared, BOB)).ask("heap", pid=bobs.pid)


def test_a_stalled_filesystem_does_not_keep_the_next_daemon_out(daemon):
    with mounted(daemon) as filesystem:
        stall_everything(daemon, filesystem, stalling.OPEN)
        stalled = daemon.daemon
        stalled.terminate()
        wait_until(lambda: not (daemon.dir / "socket").exists(), "it has stopped serving")
        daemon.start("--frequency", 999)
        assert daemon.folded("--all", uid=ALICE).seconds
    assert stalled.wait(harness.PATIENCE) == 0


@pytest.mark.parametrize("unit", [b"1000 10 again\n", b"x"], ids=["lines", "one line"])
def test_an_endless_map_holds_up_no_other_user(shared, unit):
    with mounted(shared) as filesystem:
        jit, address = jit_in(shared, filesystem)
        filesystem.files["map"] = stalling.Endless(unit)
        filesystem.bind("map", f"/tmp/perf-{jit.pid}.map")
        jit.call(0.02, address)
        wait_until(lambda: filesystem.bytes_read > 1 << 20, "it is being read")
        assert_is_served(shared, BOB)


# In CPython 3.11, a frame object points at its interpreter frame, and that at its caller's.
FRAME_LOOP = """
import ctypes, sys
def spin():
    frame = ctypes.c_uint64.from_address(id(sys._getframe()) + 24).value
    ctypes.c_uint64.from_address(frame + 48).value = frame
    print(flush=True)
    while True:
        pass
spin()
"""


def test_a_loop_in_a_runtimes_frames_ends(shared):
    process = shared.spawn(PYTHON, "-c", FRAME_LOOP, uid=ALICE, stdout=PIPE)
    process.stdout.readline()
    shared.command("attach", process.pid, uid=ALICE)
    let_run(process, 0.1)
    assert "(unread)" in shared.command("ctl", "stack", process.pid, uid=ALICE).stdout
    process.kill()
    assert shared.folded(uid=ALICE).share(lambda s: s.has(UNNAMED) and s.has("_start")) > 90
