"""The collector API: on a graph whose answers are known, on Boehm GC, and over the socket."""

import json
import re
import struct
import sys
from collections import Counter

import pytest
from commands import PIPES, finish
from conftest import module_session
from harness import built, program, wait_until, workload

GC, HEAP, MARKING = 1, 2, 4
EVERYTHING = ("--gc", "--heap", "--marking")
USER = 4242
LIVE = {
    "Value": (1050, 48),
    "Entry": (1000, 32),
    "Frame": (10, 128),
    "Entry[]": (1, 800),
    "Left": (20, 16),
    "Right": (20, 16),
    "Cache": (1, 64),
}
LIVE_BYTES = sum(objects * size for objects, size in LIVE.values())


shared = module_session(0)


def record(session, name, *command, **options):
    process = session.spawn(
        program("jitprof-run"), *EVERYTHING, "-o", name, *command, text=True, **PIPES, **options
    )
    done = finish(process)
    assert done.returncode == 0, done.stderr
    return done


def figures(classes):
    return {row["name"]: (row["objects"], row["bytes"]) for row in classes}


def chain(marking, name):
    row = next(row for row in marking["classes"] if row["name"] == name)
    assert [link["root"] for link in row["chain"]][-1]
    return [link["name"] for link in row["chain"]]


class Graph:
    """The workload, taking commands."""

    def __init__(self, session):
        self.process = session.spawn(workload("graph"), text=True, uid=USER, **PIPES)
        self.pid = self.process.pid
        assert self.ask("?") == 0

    def ask(self, command):
        self.process.stdin.write(command)
        self.process.stdin.flush()
        return int(self.process.stdout.readline())

    def wait_for(self, switches):
        wait_until(lambda: self.ask("?") == switches, f"the switches are {switches}")


@pytest.fixture(scope="module")
def graph(shared):
    """It collects in its first moment, has a child do so, and is gone a few milliseconds later."""
    assert record(shared, "graph", workload("graph"), "cf").stdout == "7\n7\n"
    return shared.report("graph", "--heap")


def test_the_census_is_exact_in_parent_and_child(graph):
    assert len({heap["pid"] for heap in graph["heaps"]}) == 2
    for heap in graph["heaps"]:
        assert heap["latest"]["live_only"]
        assert figures(heap["latest"]["classes"]) == {
            name: (objects, objects * size) for name, (objects, size) in LIVE.items()
        }


def test_the_marking_profile_is_exact(graph):
    marking = graph["markings"][0]
    assert figures(marking["classes"]) == figures(graph["heaps"][0]["latest"]["classes"])
    assert {
        row["name"]: {held["name"]: held["objects"] for held in row["retainers"]}
        for row in marking["classes"]
    } == {
        "Value": {"Entry": 1000, "Frame": 50},
        "Entry": {"Entry": 900, "Entry[]": 100},
        "Frame": {"stack": 10},
        "Entry[]": {"Cache": 1},
        "Left": {"Right": 19, "stack": 1},
        "Right": {"Left": 20},
        "Cache": {"globals": 1},
    }
    assert chain(marking, "Value") == ["Entry", "Entry[]", "Cache", "globals"]
    assert chain(marking, "Right") == ["Left", "stack"]


def test_the_text_has_the_chain(shared, graph):
    pid = graph["markings"][0]["pid"]

    def links(*options):
        text = shared.command("report", "graph", "--heap", "--pid", pid, *options).stdout
        return re.findall(r"  (\S+ <- .*)", text)

    assert links()[:4] == [
        "Value <- Entry",
        "Entry <- Entry[]",
        "Entry[] <- Cache",
        "Cache <- globals (root)",
    ]
    assert links("--class", "Frame") == ["Frame <- stack (root)"]
    assert links("--class", "Nothing") == []


def test_pages_are_summed_and_listed_above_a_threshold(shared, graph):
    pages = graph["pages"][0]
    assert (pages["pages"], pages["used_bytes"], pages["fragmented_bytes"]) == (9, 18688, 9984)
    assert [band["pages"] for band in pages["bands"]] == [2, 1, 0, 1, 0, 1, 0, 0, 1, 0, 0, 3]
    assert [(space["name"], space["pages"]) for space in pages["spaces"]] == [
        ("young", 5),
        ("old", 4),
    ]
    text = shared.command("report", "graph", "--heap", "--pid", pages["pid"], "--occupancy", 25)
    assert re.findall(r"([\d.]+)%.* 0x(\w+) ", text.stdout) == [
        ("50.0", "18000"),
        ("75.0", "13000"),
        *[("100.0", address) for address in ("10000", "11000", "12000")],
    ]


def test_collections_reach_the_gc_view_and_the_trace(shared, graph):
    collections = shared.report("graph", "--gc")["collections"]
    assert len(collections) == 2
    for collection in collections:
        assert (collection["kind"], collection["cause"]) == ("major", "asked for")
        assert collection["heap_before_bytes"] == LIVE_BYTES + 200 * 48
        assert collection["heap_after_bytes"] == LIVE_BYTES
        mark, sweep = collection["phases"]
        assert (mark["name"], sweep["name"]) == ("mark", "sweep")
        assert 3e6 <= mark["duration_ns"] < collection["duration_ns"]
    trace = json.loads(shared.command("report", "graph", "--format", "trace").stdout)
    names = Counter(event["name"] for event in trace["traceEvents"] if event.get("cat") == "gc")
    assert (names["major"], names["mark"], names["sweep"]) == (2, 2, 2)


def test_boehm_agrees_with_its_own_statistics(shared):
    logging = {"GC_DUMP_REGULARLY": "1", "GC_PRINT_STATS": "1", "GC_MARKERS": "3"}
    done = record(shared, "boehm", built("examples/boehm"), 3, env=shared.environment | logging)
    count = int(re.search(r"(\d+) collections, ", done.stdout)[1])
    in_blocks = int(re.findall(r"blocks= \d+, bytes= (\d+)", done.stdout)[-1])
    collections = shared.report("boehm", "--gc")["collections"]
    assert len(collections) == count > 3
    assert collections[-1]["heap_after_bytes"] == in_blocks
    assert {tuple(phase["name"] for phase in each["phases"]) for each in collections} == {
        ("mark", "sweep")
    }

    # Its dump has a line for each block: kind, object size, marked objects, room for objects.
    # Parallel markers leave a block's own count wrong, and it then prints OWN!=TRUE.
    last_dump = (done.stdout + done.stderr).rsplit("***Blocks in use", 1)[1]
    blocks = re.findall(r"^\d+,(\d+),(?:\d+!=)?([1-9]\d*),\d+$", last_dump, re.M)
    report = shared.report("boehm", "--heap")
    (heap,), (pages,), (marking,) = report["heaps"], report["pages"], report["markings"]
    assert Counter((page["space"], page["used_bytes"]) for page in pages["listed"]) == Counter(
        (f"{size}-byte objects", int(size) * int(marked)) for size, marked in blocks
    )
    assert heap["latest"]["objects"] == sum(int(marked) for _, marked in blocks)
    assert heap["latest"]["bytes"] == pages["used_bytes"]
    assert pages["spaces"][0]["name"] == "256-byte objects"

    census = figures(heap["latest"]["classes"])
    census.pop("(untyped)", None)
    assert figures(marking["classes"]) == census
    assert census["Session"] == (3000, 3000 * 64)
    assert heap["growth"]["classes"][0]["name"] == "Buffer"
    # A stale pointer on the stack may be found before the server is.
    assert [name for name in chain(marking, "Buffer") if name != "Server"] == [
        "Session",
        "SessionTable",
        "stacks and globals",
    ]


@pytest.mark.parametrize(
    ("option", "switch"), [("--gc", GC), ("--heap", HEAP), ("--marking", MARKING)]
)
def test_each_switch_is_turned_on_and_off_by_itself(shared, option, switch):
    graph = Graph(shared)
    graph.ask("c")
    assert "libjitprof so far" not in shared.command("attach", option, graph.pid, uid=USER).stderr
    graph.wait_for(switch)
    graph.ask("c")
    shared.command("ctl", "detach", graph.pid, uid=USER)
    graph.wait_for(0)
    graph.ask("c")

    report = shared.report("--heap", "--pid", graph.pid, uid=USER)
    collections = shared.report("--gc", "--pid", graph.pid, uid=USER)["collections"]
    assert len(collections) == (switch == GC)
    assert [len(heap["censuses"]) for heap in report["heaps"]] == [1] * (switch == HEAP)
    assert len(report["pages"]) == (switch == HEAP)
    assert len(report["markings"]) == (switch == MARKING)
    stranger = shared.report("--heap", "--all", uid=USER + 1)
    assert stranger["heaps"] == stranger["pages"] == stranger["markings"] == []


def test_switches_end_with_a_killed_command_and_with_a_killed_daemon(idle):
    graph = Graph(idle)
    idle.command("attach", "--heap", graph.pid, uid=USER)
    waiting = idle.spawn(program("jitprof-attach"), "--marking", "-d", 600, graph.pid, **PIPES)
    graph.wait_for(HEAP | MARKING)
    waiting.kill()
    graph.wait_for(HEAP)
    idle.kill()
    graph.wait_for(0)


def test_ctl_heap_waits_for_the_next_census(shared):
    graph = Graph(shared)
    command = shared.spawn(program("jitprof-ctl"), "heap", graph.pid, text=True, uid=USER, **PIPES)
    graph.wait_for(HEAP)
    graph.ask("c")
    done = finish(command)
    assert done.returncode == 0, done.stderr
    assert "may pause it" in done.stderr
    assert f"Heap of graph (pid {graph.pid})" in done.stdout
    assert re.search(r" 1050  Value\n", done.stdout)
    graph.wait_for(0)


def test_attach_says_when_there_is_no_such_collector(shared):
    sleeper = shared.spawn("sleep", 600)
    assert "has not called libjitprof" in shared.command("attach", "--heap", sleeper.pid).stderr
    shared.command("ctl", "detach", sleeper.pid)


def wire(kind, body):
    return struct.pack("<BBHI", 1, kind, 0, 8 + len(body)) + body


def marking_record(*rows, names=b""):
    head = struct.pack("<QQIIII", 0, 0, 0, 0, len(rows), names.count(0))
    return wire(9, head + b"".join(struct.pack("<IIQQ", *row) for row in rows) + names)


SENDER = """
import os, socket, sys
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(os.environ["JITPROF_SESSION_DIR"] + "/socket")
daemon.sendall(open(sys.argv[1], "rb").read())
print(daemon.recv(1000).decode())
"""


def test_the_socket_takes_the_same_records_at_a_limited_rate(shared):
    """The last record is refused, which also tells the sender that the others have been read."""
    odd = b"a\x1b[2J\n\xff"
    good = marking_record((1, 2 | 1 << 31, 3, 2**64 - 1), names=odd + b"\0roots\0")
    flood = wire(7, struct.pack("<QQIIII", 0, 0, 0, 0, 0, 0).ljust(1000000, b"\0")) * 60
    collection = wire(6, struct.pack("<QQQQIIBI", 0, 1000, 9, 8, 0, 0, 1, 5) + b"minor")
    records = shared.work / "records"
    records.write_bytes(good + flood + collection + marking_record((1, 0, 1, 1)))

    done = record(shared, "socket", sys.executable, "-c", SENDER, records)
    records.unlink()
    assert "A row refers to no name" in done.stdout
    assert shared.status()["events"]["surveys_lost"] > 0
    (collection,) = (
        each for each in shared.report("socket", "--gc")["collections"] if each["kind"] == "minor"
    )
    assert collection["duration_ns"] == 1000
    text = shared.command("report", "socket", "--heap").stdout
    assert "<- roots (root)" in text
    assert "\x1b" not in text
