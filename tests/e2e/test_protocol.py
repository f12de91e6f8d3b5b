"""The code-map socket and libjitprof."""

import re
import signal
import struct
import sys

import formats
import pytest
from answers import UNNAMED, assert_callees, assert_time, complete_percent, row_named
from arch import LEAF
from container import Container
from fakejit import FakeJit, Library, Socket
from harness import SOURCE_DIR, built, workload


def documented(language):
    page = (SOURCE_DIR / "docs" / "protocol.md").read_text()
    return re.search(f"```{language}\n(.*?)```", page, re.S)[1]


def test_the_documented_python_example(daemon):
    script = f"""
import ctypes, mmap, time
memory = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
size = memory.write({LEAF!r})
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
{documented("python")}
end = time.thread_time() + 0.5
while time.thread_time() < end:
    ctypes.CFUNCTYPE(None, ctypes.c_uint64)(address)(1000000)
"""
    pid = daemon.run(sys.executable, "-c", script).pid
    assert_time(daemon.folded("--pid", pid).having("fibonacci"), 0.5)


def test_the_documented_node_example(daemon, node):
    """Node cannot run bytes of its own choosing, so it names all of V8's code space."""
    script = f"""
function spin() {{
  for (const end = process.cpuUsage().user + 3e5; process.cpuUsage().user < end; )
    for (let i = 0; i < 1e6; i++);
}}
spin();
const maps = require("fs").readFileSync("/proc/self/maps", "utf8");
const ranges = [...maps.matchAll(/^(\\w+)-(\\w+) rwxp/gm)];
const address = BigInt("0x" + ranges[0][1]), size = BigInt("0x" + ranges.at(-1)[2]) - address;
{documented("js")}
daemon.on("finish", () => {{ spin(); spin(); process.exit(); }});
"""
    pid = daemon.run(node, "-e", script).pid
    assert daemon.folded("--pid", pid).having("fibonacci").seconds > 0.3


def load(jit, socket, *attributes):
    address = jit.emit()
    body = b"".join(attributes)
    socket.write(formats.wire_timed(formats.WIRE_LOAD, address, len(LEAF), body))
    return address


def test_an_owner_is_one_row_split_by_tier(daemon):
    jit = FakeJit(daemon)
    socket = Socket(jit)
    versions = [(7, formats.BASELINE), (7, formats.OPTIMIZED), (7, formats.OPTIMIZED), (30, 0)]
    for column, tier in versions:
        owner = formats.wire_owner(b"", b"app.toy", 3, column)
        jit.call(0.2, load(jit, socket, owner, formats.attribute(formats.TIER, bytes([tier]))))

    rows = [row for row in daemon.report("--pid", jit.pid)["rows"] if row["script"] == "app.toy"]
    assert [(row["line"], row["column"]) for row in rows] == [(3, 7), (3, 30)]
    shares = {tier: ns / rows[0]["self_ns"] for tier, ns in rows[0]["tiers"].items()}
    assert shares == pytest.approx({"baseline": 1 / 3, "optimized": 2 / 3}, abs=0.05)


def test_lines_and_inlining(daemon):
    def inlinee(parent, call_line, *owner):
        value = struct.pack("<II", parent, call_line) + formats.wire_owner(*owner)
        return formats.attribute(formats.INLINEE, value)

    jit = FakeJit(daemon)
    lines = formats.rows("<III", [(0, 10, 0), (4, 33, 2), (len(LEAF) - 2, 19, 0)])
    address = load(
        jit,
        Socket(jit),
        formats.wire_owner(b"outer", b"a.toy", 10, 1),
        inlinee(0, 12, b"middle", b"b.toy", 20, 2),
        inlinee(1, 21, b"inner", b"b.toy", 30, 3),
        formats.attribute(formats.LINES, lines),
    )
    jit.call(0.5, address)

    chain = ("do_call", "outer (a.toy:10:1)", "middle (b.toy:20:2)", "inner (b.toy:30:3)")
    assert_time(jit.stacks().where(lambda stack: stack.has_chain(*chain)), 0.5)
    rows = daemon.report("--pid", jit.pid, "--by", "line")["rows"]
    hot = {(r["name"], r["source_line"]) for r in rows if r["script"] and r["total_ns"] > 0.3e9}
    assert hot == {("outer", 12), ("middle", 21), ("inner", 33)}


@pytest.mark.parametrize("source", [Socket, Library], ids=["socket", "library"])
def test_a_child_names_its_own_code_through_its_parents_channel(daemon, source):
    jit = FakeJit(daemon)
    names, address, fresh = source(jit), jit.emit(), jit.emit()
    names.load(address, b"parent's")
    jit.fork()
    names.load(address, b"child's")
    names.load(fresh, b"child's other")
    jit.call(0.3, address)
    assert_callees(jit, {"child's": 0.3})
    jit.end_child()
    jit.call(0.3, address)
    jit.call(0.2, fresh)
    assert_callees(jit, {"parent's": 0.3, UNNAMED: 0.2})


def test_names_outlive_the_connection(daemon):
    jit = FakeJit(daemon)
    socket, address = Socket(jit), jit.emit()
    socket.load(address, b"A")
    jit.ask("close", socket.fd)
    jit.call(0.3, address)
    assert_callees(jit, {"A": 0.3})


@pytest.mark.parametrize(
    ("record", "word"),
    [
        (struct.pack("<BBHI", 9, 1, 0, 8), "version"),
        (struct.pack("<BBHI", 1, 1, 0, 2**31), "1 MiB"),
        (formats.wire_timed(formats.WIRE_LOAD, 4096, 16, b"\x01\xff\0\0\0short"), "attribute"),
    ],
    ids=["version", "size", "attribute"],
)
def test_a_malformed_record_gets_its_message(daemon, record, word):
    jit = FakeJit(daemon)
    socket, address = Socket(jit), jit.emit()
    socket.write(socket.encode(address, b"earlier") + record)
    assert word in socket.refusal()
    jit.call(0.2, address)
    assert_callees(jit, {"earlier": 0.2})


@pytest.mark.parametrize("stalled", [False, True], ids=["running", "stalled"])
def test_libjitprof_names_code_announced_just_before_sigkill(daemon, stalled):
    jit = FakeJit(daemon)
    address = jit.emit()
    Library(jit).load(jit.emit(), b"first")
    assert "do_call" not in jit.stacks().names
    if stalled:
        daemon.signal(signal.SIGSTOP)
    jit.tell("load", address, len(LEAF), data=b"last words")
    jit.tell_call(0.05, address)
    jit.end("kill")
    daemon.signal(signal.SIGCONT)
    assert_callees(jit, {"last words": 0.05}, stray=0.1)


def test_libjitprof_names_the_only_code_of_a_short_process(daemon):
    jit = FakeJit(daemon)
    address = jit.emit()
    jit.tell("load", address, len(LEAF), data=b"brief")
    jit.tell_call(0.02, address)
    jit.end("kill")
    assert daemon.folded("--pid", jit.pid).having("main", "brief").seconds >= 0.015


def test_libjitprof_names_code_announced_before_the_daemon_and_across_a_restart(session):
    jit = FakeJit(session)
    names, expected = Library(jit), {}
    addresses = {}
    for name in ("before the daemon", "between daemons"):
        addresses[name] = jit.emit()
        names.load(addresses[name], name.encode())
        session.start("--frequency", 999)
        addresses[f"after {name}"] = jit.emit()
        names.load(addresses[f"after {name}"], f"after {name}".encode())
        for running, address in addresses.items():
            jit.call(0.15, address)
            expected[running] = expected.get(running, 0) + 0.15
        assert_callees(jit, expected)
        assert session.stop() == 0


def test_libjitprof_in_a_container_that_cannot_see_the_socket(daemon):
    jit = FakeJit(daemon, *Container(daemon, workload("fakejit")).command())
    address = jit.emit()
    Library(jit).load(address, b"contained")
    jit.call(0.4, address)
    jit.end()
    assert_callees(jit, {"contained": 0.4})


def test_tinyjit(daemon):
    pid = daemon.run(built("examples/tinyjit"), 3).pid
    report = daemon.report("--pid", pid)
    assert complete_percent(report) >= 99.5
    rows = [row_named(report, name) for name in ("scramble", "stir", "settle")]
    assert [(row["script"], row["line"]) for row in rows] == [("demo.tiny", n) for n in (1, 6, 11)]
    assert all(set(row["tiers"]) == {"baseline", "optimized"} for row in rows)
    shares = [100 * row["total_ns"] / report["cpu_ns"] for row in rows]
    assert shares == pytest.approx([50, 30, 20], abs=4)
