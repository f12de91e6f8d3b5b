"""--gc, held against each runtime's own account of its collections, and the trace of them."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import harness
import pytest
from harness import wait_until
from java import jdk

GARBAGE = Path(__file__).parents[1] / "workloads" / "gc"
MIB = 1 << 20
PYTHON = Path("/usr/bin/python3")


def record(session, *command):
    """What the command printed, and the report. Its daemon is a private one."""
    ran = session.command("run", "--gc", "-o", "gc.data", "--", *command)
    report = session.report("--gc", "gc.data")
    assert report["lost"] == 0
    assert [process["missing"] for process in report["processes"]] == [None]
    return ran.stdout + ran.stderr, report


def kinds(collections):
    return [collection["kind"] for collection in collections]


def phases(collection):
    return [phase["name"] for phase in collection["phases"]]


def triggered_by(collections, name):
    return [each for each in collections if name in (each["trigger"] or "")]


def assert_sizes(collections, logged, step):
    for collection, (before, after) in zip(collections, logged, strict=True):
        assert collection["heap_before_bytes"] / MIB == pytest.approx(float(before), abs=step)
        assert collection["heap_after_bytes"] / MIB == pytest.approx(float(after), abs=step)


@pytest.mark.parametrize("version", [18, 20, 22, 24, 26])
def test_v8(session, runtime, version):
    node = runtime(f"node{version}", "node")

    log, report = record(session, node, "--expose-gc", "--trace-gc", GARBAGE / "garbage.js")

    lines = re.findall(r"ms: (Scavenge|Mark)\D*([\d.]+) \S+ -> ([\d.]+) .*?([\d.]+) / ", log)
    collections = report["collections"]
    assert len(lines) > 5
    assert kinds(collections) == [
        "scavenge" if kind == "Scavenge" else "mark-compact" for kind, *_ in lines
    ]
    assert_sizes(collections, [line[1:3] for line in lines], 0.06)
    # V8's own clock starts a little earlier, and the thread can be preempted in between.
    ratios = sorted(
        c["duration_ns"] / 1e6 / float(x[3]) for c, x in zip(collections, lines, strict=True)
    )
    assert ratios[len(ratios) // 2] == pytest.approx(1, abs=0.25)
    assert {"mark", "compact"} <= set(phases(collections[-1]))
    assert report["samples"] == len(collections)
    assert report["collection_ns"] == report["pauses"]["total_ns"]


@pytest.mark.parametrize(
    ("version", "collector"),
    [(17, "G1"), (17, "Serial"), (21, "Parallel"), (21, "Shenandoah"), (25, "G1"), (25, "Z")],
)
def test_hotspot(session, version, collector, tmp_path_factory):
    classes = tmp_path_factory.getbasetemp() / "garbage"
    if not classes.exists():
        javac = [jdk(17) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", classes]
        subprocess.run([*javac, GARBAGE / "Garbage.java"], check=True)
    is_concurrent = collector in ("Z", "Shenandoah")
    flags = [f"-XX:+Use{collector}GC", "-Xmx48m", "-Xlog:gc" + ",gc+phases" * (collector == "Z")]

    log, report = record(session, jdk(version) / "bin/java", *flags, "-cp", classes, "Garbage")

    lines = re.findall(r"Pause (\w+).*?(?:(\d+)M->(\d+)M\S+ )?[\d.]+ms", log)
    collections = report["collections"]
    assert len(collections) == len(lines) > 2
    if is_concurrent:
        assert report["concurrent"]
        return
    assert [kind.split()[-1].lower() for kind in kinds(collections)] == [
        kind.lower() for kind, *_ in lines
    ]
    full = max(i for i, kind in enumerate(kinds(collections)) if kind == "full")
    assert "mark" in " ".join(phases(collections[full])).lower()
    assert_sizes([collections[full]], [lines[full][1:]], 1)
    assert triggered_by(collections, "Garbage.churn")


def test_dart(session, runtime):
    script = GARBAGE / "garbage.dart"

    log, report = record(session, runtime("dart", "dart"), "--verbose_gc", script)

    lines = re.findall(r"^\[ *\S+ *, *(\w+)\(", log, re.MULTILINE)
    collections = report["collections"]
    words = {"StartCMark": "start concurrent mark", "MarkSweep": "mark-sweep"}
    assert Counter(kinds(collections)) == Counter(words.get(x, x.lower()) for x in lines)
    assert len(lines) > 5
    assert all(each["heap_before_bytes"] > 0 for each in collections)
    assert triggered_by(collections, "churn")


class Python:
    """garbage.py, which collects only when it is told to."""

    def __init__(self, session, python=PYTHON):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = session.spawn(python, GARBAGE / "garbage.py", **pipes)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().split()

    def collect(self, cycles=20000):
        return [f"generation {number}" for number in self.ask(cycles)]


def is_probed(pid):
    """Whether its program's code differs from the file."""
    program = Path(f"/proc/{pid}/exe")
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, mode, offset, *_, path = line.split()
        if "x" in mode and path == str(program.readlink()):
            start, end = (int(address, 16) for address in span.split("-"))
            with Path(f"/proc/{pid}/mem").open("rb") as memory, program.open("rb") as file:
                memory.seek(start)
                file.seek(int(offset, 16))
                return memory.read(end - start) != file.read(end - start)
    raise AssertionError("it has no code")


@pytest.mark.parametrize("version", ["debian", "3.12", "3.13", "3.14", "3.14t", "3.15"])
def test_cpython(idle, runtime, version):
    python = Python(idle, PYTHON if version == "debian" else runtime(f"python{version}", "python3"))
    python.collect()

    idle.command("attach", "--gc", python.pid)
    first = python.collect()
    idle.report("--gc")  # by then the collector has the tables that those stacks needed
    expected = python.collect()

    collections = idle.report("--gc")["collections"]
    assert kinds(collections) == first + expected
    assert expected[-1] == "generation 2"
    if version != "3.14t":  # whose frames cannot be read
        assert len(expected) > 20
        assert collections[-1]["trigger"].startswith("collect_all < main")
        assert triggered_by(collections, "churn")


def test_only_what_is_recorded_has_probes_and_only_meanwhile(idle):
    watched, other = Python(idle), Python(idle)
    idle.command("attach", other.pid)
    assert not is_probed(other.pid)
    assert "no collector was watched" in idle.command("report", "--gc").stderr

    idle.command("attach", "--gc", watched.pid)
    expected = watched.collect()
    other.collect()

    assert is_probed(watched.pid)
    assert not is_probed(other.pid)
    assert kinds(idle.report("--gc", "--all")["collections"]) == expected
    idle.command("ctl", "detach", watched.pid)
    wait_until(lambda: not is_probed(watched.pid), "detaching removes the probes")

    client = subprocess.Popen(
        [harness.program("jitprof-attach"), "--gc", "-d", "600", str(watched.pid)],
        env=idle.environment,
        stdout=subprocess.PIPE,
    )
    with client:
        client.stdout.readline()
        client.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_probed(watched.pid), "the client's death removes them")

    idle.command("attach", "--gc", watched.pid)
    assert is_probed(watched.pid)
    idle.kill()
    wait_until(lambda: not is_probed(watched.pid), "the daemon's death removes them")
    assert watched.collect()


def test_a_later_child_is_followed(idle):
    python = Python(idle)
    idle.command("attach", "--gc", python.pid)
    child = int(python.ask("fork")[0])

    def is_watched():
        python.collect()
        return child in [process["pid"] for process in idle.report("--gc")["processes"]]

    wait_until(is_watched, "the child has probes")
    expected = python.collect()

    report = idle.report("--gc", "--pid", child)
    assert kinds(report["collections"])[-len(expected) :] == expected
    assert "after it started" in report["processes"][0]["missing"]


def test_what_a_full_ring_loses_is_counted(idle):
    python = Python(idle)
    idle.command("attach", "--gc", python.pid)
    expected = python.collect()

    with idle.paused():
        expected += python.collect(5_000_000 * max(1, os.cpu_count() // 8))

    report = idle.report("--gc")
    assert report["lost"] > 0
    assert len(report["collections"]) + report["lost"] == len(expected)
    assert idle.status()["events"]["collections_lost"] == report["lost"]


def test_what_cannot_be_probed_says_so(idle, runtime):
    stripped = idle.work / "bin" / "python3"
    stripped.parent.mkdir()
    python = runtime("python3.12", "python3")
    subprocess.run(["strip", "-o", stripped, python], check=True)
    (idle.work / "lib").symlink_to(python.parents[1] / "lib")

    bare = idle.command("attach", "--gc", Python(idle, stripped).pid)
    reported = idle.command("report", "--gc")
    native = idle.command("attach", "--gc", idle.spawn(shutil.which("sleep"), 600).pid)

    assert "This build of CPython does not show where it collects" in bare.stderr
    assert "This build of CPython" in reported.stderr
    assert "no V8, HotSpot, Dart or CPython" in native.stderr


def assert_slices_nest(events):
    """The format's one rule for complete events, which viewers drop them for breaking."""
    ends = {}
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
        stack = ends.setdefault((event["pid"], event["tid"]), [])
        start, end = event["ts"], event["ts"] + event["dur"]
        while stack and stack[-1] <= start:
            stack.pop()
        assert not stack or end <= stack[-1], event
        stack.append(end)


def test_report_and_trace(session, node):
    _, report = record(session, "nice", node, "--expose-gc", GARBAGE / "garbage.js", 4000000)
    collections = report["collections"]

    text = session.command("report", "--gc", "gc.data").stdout
    options = ("--format", "trace", "--trace-category", 'my "gc"')
    trace = json.loads(session.command("report", "gc.data", *options).stdout)

    lengths = sorted(each["duration_ns"] for each in collections)
    assert report["pauses"]["p50_ns"] == lengths[(len(lengths) - 1) // 2]
    assert report["longest"][0]["duration_ns"] == report["pauses"]["max_ns"] == lengths[-1]
    assert sum(bucket["count"] for bucket in report["histogram"]) == len(lengths)
    assert report["share"] == pytest.approx(sum(lengths) / report["processes"][0]["watched_ns"])
    for part in (f"{len(lengths)} pauses", "% of", "p99", "█", "Longest", "churn", "MiB to"):
        assert part in text
    assert session.folded("--gc", "gc.data").seconds == pytest.approx(sum(lengths) / 1e9, abs=1e-4)

    events, origin = trace["traceEvents"], int(trace["otherData"]["origin_ns"])
    by_category = {}
    for event in events:
        by_category.setdefault(event.get("cat"), []).append(event)
    spans = [span for each in collections for span in (each, *each["phases"])]
    for event, span in zip(by_category['my "gc"'], spans, strict=True):
        assert event["name"] == (span.get("kind") or span["name"])
        assert event["ts"] == pytest.approx((span["start_ns"] - origin) / 1000, abs=0.125)
        assert event["dur"] == pytest.approx(span["duration_ns"] / 1000, abs=0.125)
    assert [e["args"]["bytes"] for e in by_category["heap"]] == [
        each[key] for each in collections for key in ("heap_before_bytes", "heap_after_bytes")
    ]
    assert any(e["name"] == "churn" for e in by_category["compilation"])
    assert_slices_nest(events)
