"""One user against another: each command, and processes and pids that change hands."""

import itertools
import os
import re
import struct
import subprocess
from subprocess import PIPE

import formats
import pytest
from answers import UNNAMED, assert_callees, assert_time, engine_of
from arch import LEAF
from conftest import module_session
from fakejit import FakeJit, Jitdump, PerfMap, Socket
from harness import let_run, wait_until, workload
from users import (
    ALICE,
    BOB,
    CAROL,
    PYTHON,
    Peer,
    assert_is_served,
    count_of,
    own_copy,
    public_jit,
)

# An empty census, as docs/format.md has it: "x", and then all zeros.
CENSUS = b"x\0" + bytes(22) + b"\0" + bytes(7) + b"\x19\x02"


shared = module_session(999)


def send_census(peer, pid):
    with os.fdopen(os.memfd_create("census"), "wb", buffering=0) as file:
        file.write(CENSUS)
        return peer.ask("census", [file.fileno()], pid=pid)


def test_no_command_reaches_another_users_process(shared):
    busy = "import gc\nwhile True: [[0] * 999 for _ in range(99)]; gc.collect(); input()"
    process = shared.spawn(PYTHON, "-c", busy, uid=ALICE, stdin=PIPE)
    pid = process.pid
    shared.command("attach", "--gc", "--alloc", "--off-cpu", "--heap", pid, uid=ALICE)
    process.stdin.write(b"\n" * 20)
    process.stdin.flush()
    with Peer(shared, ALICE) as alice, Peer(shared, CAROL) as carol:
        assert "error" not in send_census(alice, pid)
        [recording] = alice.ask("status")["recordings"]

        for answer in (
            carol.ask("attach", pids=[pid], frequency=99, seconds=9),
            carol.ask("attach", pids=[pid], frequency=99, seconds=0, tied=True),
            *(carol.ask(command, pid=pid) for command in ("stack", "heap", "census")),
            send_census(carol, pid),
            carol.ask("set", key="frequency", value="7"),
            carol.ask("shutdown"),
        ):
            assert "permission denied" in answer["error"]
        assert "no recording" in carol.ask("detach", pid=pid)["error"]
        assert carol.ask("attached", pid=pid) == {"attached": False}
        assert carol.ask("roster")["processes"] == carol.ask("status")["recordings"] == []
        carol.ask("detach", recording=recording["id"])
        for counters in (False, True):
            assert carol.ask("reset", selection={}, counters=counters) == {"samples": 0}
            # Every kind of record is in a segment, and she gets none.
            assert not carol.ask("query", selection={}, latest=True, counters=counters)["recording"]
            assert carol.ask("next")["done"]
        assert "error" not in carol.ask("peek", selection={})
        assert carol.ask("next")["done"]

        assert [each["id"] for each in alice.ask("status")["recordings"]] == [recording["id"]]
    for kind in ("--alloc", "--off-cpu"):
        wait_until(lambda kind=kind: shared.report(kind, uid=ALICE)["samples"], "she has them")
    assert shared.report("--heap", uid=ALICE)["heaps"]
    process.kill()


def test_every_command_answers_whatever_its_fields_hold(shared):
    commands = "attach attached census detach heap next peek query reset roster segment segments"
    fields = "pid pids frequency seconds tied kinds recording selection latest counters serial key"
    odd = (None, True, -1, 2**63 - 1, 0.5, "%n", [], [[-1]], {}, {"pids": [{}], "since": -1})
    sound = {"pids": [1], "frequency": 9, "seconds": 1, "selection": {}}
    with Peer(shared, CAROL) as carol:
        for command in (*commands.split(), "set", "shutdown", "stack", "status", None, 7):
            for value in odd:
                assert isinstance(carol.ask(command, **dict.fromkeys(fields.split(), value)), dict)
        for field, value in itertools.product(fields.split(), odd):
            assert "error" in carol.ask("attach", **{**sound, field: value})
    assert_is_served(shared, BOB)


def test_a_census_goes_to_root_once_its_process_is_undumpable(shared):
    jit = FakeJit(shared, uid=ALICE)
    jit.call(0.05, jit.emit())
    with Peer(shared, 0) as root:
        root.ask("set", key="frequency", value="0")
        assert shared.folded("--pid", jit.pid, uid=ALICE).seconds
        jit.ask("dumpable", 0)
        assert "error" not in send_census(root, jit.pid)
        root.ask("set", key="frequency", value="999")
    seen = [len(shared.report("--heap", "--pid", jit.pid, uid=uid)["heaps"]) for uid in (0, ALICE)]
    assert seen == [1, 0]


def test_a_process_that_can_become_root_again_is_roots(shared):
    program = f"""
import ctypes, os
os.setresuid({ALICE}, {ALICE}, 0)
ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # PR_SET_DUMPABLE
print(flush=True)
while True: pass
"""
    process = shared.spawn(PYTHON, "-c", program, stdout=PIPE)
    process.stdout.readline()
    let_run(process, 0.05)
    with Peer(shared, ALICE) as alice:
        assert "permission denied" in alice.ask("stack", pid=process.pid)["error"]
    process.kill()
    assert not shared.folded("--pid", process.pid, uid=ALICE).seconds


def test_a_recording_leaves_out_a_process_while_it_is_not_its_users(idle):
    jit = FakeJit(idle, uid=ALICE)
    idle.command("attach", jit.pid, uid=ALICE)
    jit.ask("dumpable", 0)
    address = jit.emit()
    jit.call(0.02, address)
    assert jit.stacks().seconds
    before = idle.status()["samples"]
    jit.call(0.1, address)
    assert idle.status()["samples"] == before

    jit.ask("exec")
    idle.status()
    jit.call(0.2, jit.emit())
    assert_time(idle.folded(uid=ALICE).having("do_call"), 0.2)


def test_a_recording_and_its_roster_stop_at_a_setuid_program(shared):
    setuid = own_copy(shared, PYTHON, BOB, 0o4755)
    program = "import mmap; code = mmap.mmap(-1, 4096, prot=7); print(flush=True); input()\n"
    program += "while True: pass"
    script = 'read -r _; exec "$0" -c "$1"'
    process = shared.spawn(
        "sh", "-c", script, setuid, program, uid=ALICE, stdin=PIPE, stdout=PIPE, bufsize=0
    )
    with Peer(shared, ALICE) as alice:
        asked = alice.ask("attach", pids=[process.pid], frequency=2000, seconds=0, tied=True)
        assert asked["recording"]["live"]
        process.stdin.write(b"\n")
        process.stdout.readline()
        assert alice.ask("roster")["processes"] == []
        before = shared.report("--pid", process.pid)["samples"]
        earlier = shared.folded("--pid", process.pid).seconds
        process.stdin.write(b"\n")
        let_run(process, 0.2)
        process.kill()
    samples = shared.report("--pid", process.pid)["samples"] - before
    seconds = shared.folded("--pid", process.pid).seconds - earlier
    assert samples / seconds == pytest.approx(999, rel=0.1)


def announce_undated(jit, address, name):
    body = struct.pack("<QQQ", 0, address, len(LEAF)) + formats.attribute(formats.NAME, name)
    Socket(jit).write(formats.wire_record(formats.WIRE_LOAD, body))


# PID UID COMMAND...: runs COMMAND with that pid.
WITH_PID = """
import ctypes, os, signal, sys
pid, uid = ctypes.c_int(int(sys.argv[1])), int(sys.argv[2])
arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(pid), 1)
if ctypes.PyDLL(None).syscall(435, arguments, ctypes.sizeof(arguments)):  # clone3
    sys.exit(os.wait()[1])
os.setgid(uid)
os.setuid(uid)
os.execvp(sys.argv[3], sys.argv[3:])
"""


def test_the_next_process_with_a_pid_gets_nothing_of_the_last(shared):
    same_addresses = ["setarch", "-R", public_jit(shared)]
    bobs = FakeJit(shared, *same_addresses, uid=BOB)
    shared.command("attach", bobs.pid, uid=BOB)
    address = bobs.emit()
    Socket(bobs).load(address, b"bobs")
    bobs.call(0.1, address)
    assert "bobs" in shared.folded("--pid", bobs.pid, uid=BOB).names
    with shared.paused():
        announce_undated(bobs, address, b"planted")
        bobs.end()
        alices = FakeJit(shared, PYTHON, "-c", WITH_PID, bobs.pid, ALICE, *same_addresses)
        assert (alices.pid, alices.emit()) == (bobs.pid, address)
    shared.status()
    alices.call(0.1, address)

    for uid, name in ((ALICE, UNNAMED), (BOB, "bobs")):
        stacks = shared.folded("--pid", bobs.pid, uid=uid)
        assert stacks.names & {UNNAMED, "bobs", "planted"} == {name}
        assert_time(stacks.having(name), 0.1)
    assert UNNAMED not in shared.folded(uid=BOB).names
    wait_until(lambda: not shared.status(uid=BOB)["recordings"], "his recording has ended")


def test_what_was_sent_before_an_exec_does_not_name_a_setuid_program(shared):
    setuid = own_copy(shared, workload("split"), 0, 0o4755)
    everything = struct.pack("<QQQ", 0, 1 << 16, 1 << 47) + formats.attribute(
        formats.NAME, b"planted"
    )
    record = formats.wire_record(formats.WIRE_LOAD, everything)
    program = f"""
import os, socket
with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect("{shared.dir}/socket")
    daemon.send({record})
os.execv("{setuid}", ["split", "600"])
"""
    with shared.paused():
        process = shared.spawn(PYTHON, "-c", program, uid=ALICE)
        wait_until(lambda: os.path.samefile(f"/proc/{process.pid}/exe", setuid), "it is setuid")
        let_run(process, 0.01)
    shared.status()
    let_run(process, 0.1)
    process.kill()
    names = shared.folded("--pid", process.pid).names
    assert "burn_50" in names
    assert "planted" not in names


@pytest.mark.parametrize("source", [PerfMap, Jitdump])
def test_a_users_file_names_nothing_while_its_process_is_roots(shared, source):
    jit = FakeJit(shared, uid=ALICE)
    names, (before, during, after) = source(jit), (jit.emit() for _ in range(3))
    names.load(before, b"before")
    jit.call(0.1, before)
    assert_callees(jit, {"before": 0.1})

    refused = count_of(shared, "maps_foreign")
    jit.ask("dumpable", 0)
    jit.call(0.05, during)
    names.load(during, b"planted")
    jit.call(0.05, during)
    jit.call(0.1, before)
    assert_callees(jit, {"before": 0.1, UNNAMED: 0.2})
    assert count_of(shared, "maps_foreign") == refused + 1

    jit.ask("dumpable", 1)
    names.load(after, b"after")
    jit.call(0.1, after)
    assert_callees(jit, {"before": 0.1, UNNAMED: 0.2, "after": 0.1})


def test_a_copied_build_id_names_only_its_own_program(shared):
    """Each runs in turn from one path, and only the last is still there for the report."""
    path, source = shared.work / "twin", shared.work / "twin.c"
    pids = {}
    for uid, name in ((BOB, "genuine"), (ALICE, "forgery")):
        source.write_text(
            f"static inline __attribute__((always_inline)) void {name}_inlined(void)"
            "{ for (volatile long i = 0;; i++); }\n"
            f"__attribute__((noinline)) void {name}(void) {{ {name}_inlined(); }}\n"
            f"int main(void) {{ {name}(); }}\n"
        )
        path.unlink(missing_ok=True)
        subprocess.run(
            ["cc", "-g", "-Wl,--build-id=0x" + "5a" * 20, source, "-o", path], check=True
        )
        os.chown(path, uid, uid)
        process = shared.spawn(path, uid=uid)
        let_run(process, 0.05)
        shared.folded("--pid", process.pid)
        process.kill()
        process.wait()
        pids[name] = process.pid

    report = shared.command("report", "--comm", "twin", "--format", "folded").stdout
    found = set(re.findall(r"main;(genuine|forgery)(?:[^;\n]*;(\w+_inlined))?", report))
    assert found == {("genuine", ""), ("forgery", "forgery_inlined")}, report


def test_rates_and_recordings_past_the_limit_are_refused_and_counted(shared):
    pids = [shared.spawn("sleep", 600, uid=CAROL).pid for _ in range(25)]
    before = count_of(shared, "commands_over_limit")
    with Peer(shared, CAROL) as carol:

        def attach(pid, frequency):
            return carol.ask("attach", pids=[pid], frequency=frequency, seconds=600).get("error")

        assert "4000 Hz" in attach(pids[0], 4001)
        assert [attach(pid, 99) for pid in pids[:24]] == [None] * 24
        assert "too many recordings" in attach(pids[24], 99)
        assert count_of(shared, "commands_over_limit") == before + 2
        shared.command(
            "attach", "-F", 4000, "-d", 1, shared.spawn("sleep", 1, uid=BOB).pid, uid=BOB
        )
        for pid in pids:
            carol.ask("detach", pid=pid)


FLOOD = """
import socket, struct, sys
with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(sys.argv[1])
    for i in range(17000):
        name = (b"%d" % i).ljust(17000, b"x")
        body = struct.pack("<QQQBI", 0, 4096 + 16 * i, 16, 1, len(name)) + name
        daemon.sendall(struct.pack("<BBHI", 1, 1, 0, 8 + len(body)) + body)
print(flush=True)
input()
"""


def test_names_and_regions_past_the_limit_are_cut_and_dropped_and_counted(daemon):
    flood = daemon.spawn(
        PYTHON, "-c", FLOOD, daemon.dir / "socket", uid=ALICE, stdin=PIPE, stdout=PIPE
    )
    flood.stdout.readline()
    wait_until(lambda: count_of(daemon, "regions_over_limit"), "some are dropped")
    assert count_of(daemon, "names_cut") > 15000
    assert_is_served(daemon, BOB)


# SOCKET COUNT: asks for the status on so many connections, and again as soon as each is answered.
PESTER = """
import select, socket, sys
peers = {}
for _ in range(int(sys.argv[2])):
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(sys.argv[1])
    peers[peer.fileno()] = peer
ready = list(peers)
while True:
    for fd in ready:
        peers[fd].send(b'{"version": 1, "command": "status"}\\n')
    ready = select.select(list(peers), [], [])[0]
    for fd in ready:
        assert peers[fd].recv(1 << 16).endswith(b"\\n")
"""


def test_a_user_who_floods_the_socket_has_to_wait(shared):
    before = count_of(shared, "reads_deferred")
    flood = shared.spawn(PYTHON, "-c", PESTER, shared.dir / "socket", 500, uid=CAROL)
    wait_until(lambda: count_of(shared, "reads_deferred") > before + 1000, "she has to wait")
    assert_is_served(shared, BOB)
    assert flood.poll() is None, "she was cut off"
    flood.kill()
    assert_is_served(shared, CAROL)


# SOCKET: each child hands over as many registries as one process may, and then sleeps.
OFFER = """
import os, signal, socket, struct, sys
with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(sys.argv[1])
    for _ in range(300):
        if not (child := os.fork()):
            for _ in range(16):
                registry = os.memfd_create("jitprof-registry")
                socket.send_fds(daemon, [struct.pack("<BBHI", 1, 4, 0, 8)], [registry])
            os.kill(os.getpid(), signal.SIGSTOP)
        os.waitpid(child, os.WUNTRACED)
"""


def test_registries_that_wait_to_be_read_are_limited_and_counted(idle):
    idle.run(PYTHON, "-c", OFFER, idle.dir / "socket", uid=ALICE)
    wait_until(lambda: count_of(idle, "offers_over_limit") == 300 * 16 - 4096, "the rest go")
    assert len(os.listdir(f"/proc/{engine_of(idle)}/fd")) < 4096 + 100
    idle.command("ctl", "set", "frequency", 999)
    assert_is_served(idle, BOB)


# Its unwind table takes half a MiB.
BULKY = r"""
#include <unistd.h>
__asm__(".text; bulk: .cfi_startproc; .rept 65536\n"
        "nop; .cfi_def_cfa_offset 16; nop; .cfi_def_cfa_offset 32\n"
        ".endr; .cfi_endproc");
int main(void) { for (;; usleep(20000)) for (volatile int i = 0; i < 200000; i++); }
"""


def test_a_user_with_many_unwind_tables_leaves_room_for_others(daemon):
    """Node's functions have names only while the kernel has its table."""
    bulky = daemon.work / "bulky"
    subprocess.run(["cc", "-xc", "-", "-o", bulky], input=BULKY, text=True, check=True)
    for _ in range(18):
        daemon.spawn(own_copy(daemon, bulky, ALICE), uid=ALICE)
    wait_until(lambda: count_of(daemon, "binaries_loaded") > 18, "they are loaded")
    wait_until(lambda: count_of(daemon, "tables_not_in_kernel") > 18, "hers do not all fit")
    wait_until(lambda: "main" in daemon.folded(uid=ALICE).names, "the engine walks her stacks")

    node = daemon.spawn("/usr/bin/node", "-e", "(function burn() { for (;;); })()", uid=BOB)

    def is_named():
        names = daemon.folded("--pid", node.pid, uid=BOB).names
        return any(name.startswith("burn (") for name in names)

    wait_until(is_named, "his function is named")
