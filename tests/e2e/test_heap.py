"""jitprof-ctl heap and jitprof-report --heap, against known counts and the runtimes' own."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import pytest
from conftest import checked_session, required
from container import UNSHARE
from harness import WORKLOAD_SOURCES, children_of, wait_until
from java import finish, jdk, start

ALICE, BOB = 50001, 50002
SCRIPT = WORKLOAD_SOURCES / "heap/leaky.js"
KEPT = {
    "Base": 1100,
    "Derived": 1200,
    "Failure": 130,
    "Registry": 140,
    "Slow": 1500,
    "Größe": 160,
    "Classic": 170,
}


@pytest.fixture(scope="module")
def shared():
    with checked_session(0) as session:
        javac = [jdk(17) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", session.root]
        subprocess.run([*javac, WORKLOAD_SOURCES / "heap/Leaky.java"], check=True)
        yield session


def start_java(session, version, *flags, **options):
    argv = [f"{jdk(version)}/bin/java", "-Xmx128m", *flags, "-cp", session.root, "Leaky"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = session.spawn(*argv, **pipes, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def start_node(session, version, *flags):
    node = required(harness.runtime, f"node{version}", "node")
    return start(session, node, "--expose-gc", *flags, SCRIPT)


def tell(process, *lines):
    for line in lines:
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"


def census(session, pid, **options):
    done = session.command("ctl", "heap", pid, "--format", "json", **options)
    return json.loads(done.stdout)["latest"]


def refusal(session, pid, **options):
    done = session.command("ctl", "heap", pid, check=False, **options)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def heaps(session, *selection, **options):
    return session.report("--heap", *selection, **options)["heaps"]


def figures(taken, key="objects"):
    sums = Counter()
    for row in taken["classes"]:
        sums[row["name"]] += row[key]
    return sums


def of_script(taken):
    rows = (row for row in taken["classes"] if row["origin"] == str(SCRIPT))
    return {row["name"]: row["objects"] for row in rows}


@pytest.mark.parametrize("collector", ["G1", "Z"])
@pytest.mark.parametrize("version", [17, 21, 25])
def test_a_leak_in_a_jvm_tops_the_growth(shared, version, collector):
    process = start_java(shared, version, f"-XX:+Use{collector}GC")
    tell(process, 1000)
    first = shared.command("ctl", "heap", process.pid)
    assert "this will pause java" in first.stderr
    assert "Only live objects" in first.stdout.replace("\n", " ")
    tell(process, 20000)
    taken = census(shared, process.pid)
    jcmd = [jdk(version) / "bin/jcmd", "-J-Xint", str(process.pid), "GC.class_histogram"]
    text = subprocess.run(jcmd, capture_output=True, text=True, check=True).stdout
    assert finish(process) == ""

    oracle = {n: (int(o), int(b)) for o, b, n in re.findall(r": +(\d+) +(\d+) +(\S+)", text)}
    objects, sizes = figures(taken), figures(taken, "bytes")
    for ours, theirs in {"Leaky$Leak": "Leaky$Leak", "int[][]": "[[I"}.items():
        assert (objects[ours], sizes[ours]) == oracle[theirs]
    assert objects["java.lang.String"] == pytest.approx(oracle["java.lang.String"][0], rel=0.02)
    assert (objects["Leaky$Leak"], objects["Leaky$Passing"]) == (21000, 0)

    [heap] = heaps(shared, "--pid", process.pid)
    grown = heap["growth"]["classes"]
    assert (grown[0]["name"], grown[0]["objects"]) == ("Leaky$Leak", 20000)
    assert heap["latest"]["classes"] == taken["classes"]
    assert not Path(f"/tmp/.attach_pid{process.pid}").exists()


@pytest.mark.parametrize(
    ("version", "flag"),
    [(17, "-Xrs"), (25, "-Xrs"), *((v, "-XX:+DisableAttachMechanism") for v in (17, 21, 25))],
)
def test_a_jvm_that_must_not_be_signalled_is_left_alone(shared, version, flag):
    # Neither its command line nor its performance counters show the switch.
    environment = {**shared.environment, "JAVA_TOOL_OPTIONS": f"{flag} -XX:-UsePerfData"}
    process = start_java(shared, version, env=environment, stderr=subprocess.DEVNULL)
    said = refusal(shared, process.pid)
    assert flag in said
    assert "will pause" not in said
    tell(process, 1)
    assert finish(process) == ""


def test_a_jvm_never_prints_its_threads(shared):
    process = start_java(shared, 17, uid=ALICE)
    trigger = Path(f"/tmp/.attach_pid{process.pid}")

    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: "\tT (" in Path(f"/proc/{process.pid}/status").read_text(), "it stops")
    assert "it is stopped" in refusal(shared, process.pid)
    process.send_signal(signal.SIGCONT)

    trigger.touch(0o644)
    os.chown(trigger, BOB, BOB)
    try:
        assert trigger.name[:11] in refusal(shared, process.pid)
    finally:
        trigger.unlink(missing_ok=True)

    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda _: census(shared, process.pid)["objects"], range(3)))
    # As a cleaner of old files does.
    Path(f"/tmp/.java_pid{process.pid}").unlink()
    assert census(shared, process.pid)["objects"]
    assert finish(process) == ""


def test_a_jvm_in_a_container(shared):
    script = f"cd {shared.root} && mount -t tmpfs tmp /tmp && cp ./*.class /tmp && cd /tmp && "
    script += 'exec "$0" -Xmx128m Leaky'
    process = start(shared, *UNSHARE, "--mount-proc", "sh", "-c", script, jdk(17) / "bin/java")
    tell(process, 77)
    [pid] = children_of(process.pid)
    assert figures(census(shared, pid))["Leaky$Leak"] == 77
    assert finish(process) == ""


def test_only_its_owner_takes_or_sees_a_census(shared):
    process = start_java(shared, 17, uid=ALICE)
    assert "permission denied" in refusal(shared, process.pid, uid=BOB)
    census(shared, process.pid, uid=ALICE)
    census(shared, process.pid)
    assert finish(process) == ""

    [heap] = heaps(shared, "--pid", process.pid, uid=ALICE)
    assert len(heap["censuses"]) == 2
    assert heaps(shared, "--all", uid=BOB) == []


def snapshot_of(process, path):
    """Objects and bytes by constructor, as V8 itself counts them."""
    tell(process, f"snapshot {path}")
    snapshot = json.loads(path.read_text())
    path.unlink()
    meta, nodes = snapshot["snapshot"]["meta"], snapshot["nodes"]
    fields = meta["node_fields"]
    columns = (nodes[fields.index(f) :: len(fields)] for f in ("type", "name", "self_size"))
    objects, sizes = Counter(), Counter()
    for kind, name, size in zip(*columns, strict=True):
        key = {"object": snapshot["strings"][name], "closure": "Function", "regexp": "RegExp"}.get(
            meta["node_types"][0][kind]
        )
        objects[key] += 1
        sizes[key] += size
    return objects, sizes


@pytest.mark.parametrize("version", [18, 20, 22, 24, 26])
def test_a_leak_in_node_tops_the_growth(shared, version):
    process = start_node(shared, version)
    tell(process, "leak 1000", "drop 500")
    young = census(shared, process.pid)
    assert of_script(young) == {**KEPT, "Leak": 1000, "Dropped": 500}
    assert not young["live_only"]

    tell(process, "leak 200000", "collect")
    taken = census(shared, process.pid)
    assert of_script(taken) == {**KEPT, "Leak": 201000}
    assert taken["unread_bytes"] < taken["bytes"] / 200
    assert figures(taken, "bytes")["(array)"] > 16 << 20
    assert "(unknown constructor)" not in figures(taken)

    [heap] = heaps(shared, "--pid", process.pid)
    top = heap["growth"]["classes"][0]
    assert (top["name"], top["objects"]) == ("Leak", 200000)
    assert finish(process) == ""


@pytest.mark.parametrize("version", [18, 26])
def test_node_agrees_with_its_own_snapshot(shared, version):
    process = start_node(shared, version)
    tell(process, "collect")
    taken = census(shared, process.pid)
    objects, sizes = snapshot_of(process, shared.work / "oracle.heapsnapshot")
    finish(process)

    ours, our_sizes = figures(taken), figures(taken, "bytes")
    # The snapshot also names a class's prototype after its base.
    for name in KEPT.keys() - {"Base"}:
        assert (ours[name], our_sizes[name]) == (objects[name], sizes[name])
    for name in ("Function", "Array", "RegExp"):
        assert ours[name] == pytest.approx(objects[name], rel=0.25)


@pytest.mark.parametrize(("version", "kind"), [(20, "full"), (24, "young"), (26, "full")])
def test_node_while_it_collects(shared, version, kind):
    process = start_node(shared, version)
    tell(process, "leak 50000", "collect", "collect", f"churn {kind}")
    done = shared.command("ctl", "heap", process.pid, "--format", "json")
    finish(process)

    taken = json.loads(done.stdout)["latest"]
    counts = of_script(taken)
    assert "this will not pause" in done.stderr
    assert counts.keys() <= {*KEPT, "Leak", "Transient"}
    if "Full collections" not in (taken["caveat"] or "") and not taken["unread_bytes"]:
        assert counts.items() >= {**KEPT, "Leak": 50000}.items()
    assert taken["bytes"] + taken["unread_bytes"] > 16 << 20
    assert counts.get("Leak", 0) > 0 or taken["unread_bytes"] > 1 << 20


def test_workers_text_and_dumps(shared):
    process = start_node(shared, 22)
    first = shared.command("ctl", "heap", process.pid).stdout.replace("\n", " ")
    assert "Garbage that is not yet collected is included" in first
    between, cgroup = time.time(), harness.cgroup_of(process.pid)
    shared.command("attach", process.pid)
    tell(process, "worker")
    taken = census(shared, process.pid)
    assert of_script(taken) == {**KEPT, "InWorker": 1800}
    assert "2 isolates" in taken["caveat"]
    tell(process, "leak 100000", "collect")
    census(shared, process.pid)
    finish(process)

    selection = ("--pid", process.pid)
    [heap] = heaps(shared, *selection)
    assert heaps(shared, *selection, "--comm", heap["comm"], "--cgroup", cgroup) == [heap]
    times = [total["time_ns"] / 1e9 for total in heap["censuses"]]
    assert times[0] < between < times[1] < times[2] < time.time()
    assert heap["growth"]["objects"] > 100000
    text = shared.command("report", "--heap", *selection, "--since", f"@{between}").stdout
    assert re.search(r"Growth.*\n.*Class\n.* \+100000  Leak ", text), text

    shared.command("ctl", "dump", *selection, "-o", "heap.data")
    assert heaps(shared, "heap.data") == [heap]
    assert heaps(shared, "heap.data", "heap.data") == [heap]
    shared.command("ctl", "reset", *selection)
    assert "no census" in shared.command("report", "--heap", *selection).stderr


def test_other_runtimes_and_wrong_usage(shared):
    python = start(shared, "/usr/bin/python3", "-c", "print('ready', flush=True); input()")
    assert re.search("it runs CPython.*a JVM.*or Node", refusal(shared, python.pid))
    sleeper = shared.spawn(shutil.which("sleep"), 60)
    assert "no known runtime" in refusal(shared, sleeper.pid)
    assert "outside the cgroup" in refusal(shared, os.getpid())
    assert "no such process" in refusal(shared, 2**31 - 1)
    assert python.poll() is sleeper.poll() is None
    for wrong in ("--tree", "--off-cpu", "--format=folded", "--by=line"):
        assert shared.command("report", "--heap", wrong, check=False).returncode == 2
