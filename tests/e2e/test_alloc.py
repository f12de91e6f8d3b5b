"""--alloc, against programs whose three sites allocate 50%, 30% and 20% of a known amount."""

import os
import subprocess
import time
from pathlib import Path

import harness
import pytest
from conftest import required
from harness import WORKLOAD_SOURCES, program, wait_until, workload
from java import jdk

MIB = 1 << 20
SHARES = {"small_50": 0.5, "medium_30": 0.3, "large_20": 0.2}
# Each site gets thousands of samples, so 10% is five standard deviations or more.
DENSE = ("--alloc", "-F", 9999)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def listed(session, *arguments):
    rows = session.report("--alloc", *arguments)["rows"]
    return {row["name"]: row["self_bytes"] for row in rows if row["self_bytes"]}


def check_sites(session, mib, *selection):
    found = listed(session, *selection)
    for site, share in SHARES.items():
        estimate = sum(size for name, size in found.items() if site in name)
        print(site, estimate / (share * mib * MIB))
        assert estimate == pytest.approx(share * mib * MIB, rel=0.1), found


def start(session, *argv, **options):
    process = session.spawn(*argv, **PIPES, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def allocate(process, mib, steps=1):
    """In steps, it stays within its share of samples."""
    for _ in range(steps):
        print(mib // steps, file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        time.sleep(0.15 * (steps > 1))


def attach_warm(session, process, mib):
    """Until the collector has a process's tables, fewer of its allocations are kept."""
    session.command("attach", "-F", 9999, process.pid)
    for _ in range(2):
        allocate(process, mib)
        session.command("report")
    return session.command("attach", *DENSE, process.pid).stderr


def breakpoints(pid):
    """Whether the code of the libc in a process differs from its file."""
    mapping = next(
        line.split()
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
        if "r-xp" in line and "/libc.so" in line
    )
    begin, end = (int(address, 16) for address in mapping[0].split("-"))
    with Path(f"/proc/{pid}/mem").open("rb") as memory, Path(mapping[5]).open("rb") as file:
        code = os.pread(memory.fileno(), end - begin, begin)
        return code != os.pread(file.fileno(), end - begin, int(mapping[2], 16))


def agent():
    path = harness.built("agents/jvmti/libjitprof-jvmti.so")
    if not path.exists():
        raise harness.MissingError("the JVMTI agent was not built: it needs a JDK's headers")
    return path


@pytest.mark.parametrize("source", ["api", "counted"])
def test_libjitprof(idle, source):
    process = start(idle, workload("allocs"), source, "-")
    assert "reports its own" in attach_warm(idle, process, 500)
    assert not breakpoints(process.pid)
    allocate(process, 3200, steps=20)
    check_sites(idle, 3200)

    classes = listed(idle, "--by", "class")
    assert list(classes)[::2] == ["Small", "object"]
    assert list(listed(idle, "--by", "size")) == [
        "33 to 64 bytes",
        "16385 to 32768 bytes",
        "524289 to 1048576 bytes",
    ]
    stacks = idle.folded("--alloc")
    assert stacks.seconds * 1e6 == pytest.approx(sum(classes.values()))
    assert stacks.share(lambda s: s.has_chain("allocate", "small_50", "[new Small]")) > 45
    text = idle.command("report", "--alloc").stdout
    assert text.index("Function") < text.index("small_50") < text.index("Class")
    assert "[new Small]" in idle.command("report", "--alloc", "--tree").stdout
    assert "small_50" in idle.command("report", "--alloc", "--callers").stdout
    assert not any(name.startswith("[new") for name in idle.folded().names)


def test_a_flood_is_thinned_without_bias(idle):
    idle.run(program("jitprof-run"), *DENSE, "--", workload("allocs"), "api", 4000)
    report = idle.report("--alloc", idle.work / "jitprof.data")
    assert report["allocated_bytes"] == pytest.approx(4000 * MIB, rel=0.15)
    assert idle.status()["events"]["allocations_lost"] < report["samples"] / 100


def test_malloc_is_probed_in_one_process_and_only_meanwhile(idle):
    process, bystander = (start(idle, workload("allocs"), "malloc", "-") for _ in range(2))
    assert "microsecond" in attach_warm(idle, process, 500)
    assert breakpoints(process.pid)
    assert not breakpoints(bystander.pid)
    allocate(bystander, 100)
    allocate(process, 200, steps=20)
    check_sites(idle, 200)
    # realloc(NULL) and a small alignment end up in malloc, and count once.
    classes = listed(idle, "--by", "class")
    assert classes["posix_memalign"] == pytest.approx(20 * MIB, rel=0.1)
    assert "realloc" not in classes

    idle.command("ctl", "detach", process.pid)
    wait_until(lambda: not breakpoints(process.pid), "the probes are gone")
    idle.command("attach", "--alloc", process.pid)
    assert breakpoints(process.pid)
    idle.kill()
    wait_until(lambda: not breakpoints(process.pid), "the probes have gone with the daemon")
    allocate(process, 10)


def test_run_has_the_first_malloc_of_a_short_command(session):
    session.run(program("jitprof-run"), *DENSE, "--", workload("allocs"), "malloc", 50)
    found = listed(session, session.work / "jitprof.data")
    assert sum(found.values()) == pytest.approx(50 * MIB, rel=0.25), found


def test_jvm(idle):
    java = (jdk(25) / "bin/java", "-XX:+UseSerialGC", "-Xmx256m", "-cp", idle.work, "Allocs")
    source = WORKLOAD_SOURCES / "java" / "Allocs.java"
    idle.run("javac", "-J-XX:TieredStopAtLevel=1", "-d", idle.work, source)

    plain = start(idle, *java)
    assert str(required(agent)) in idle.command("attach", "--alloc", plain.pid).stderr
    plain.communicate()

    process = start(idle, java[0], f"-agentpath:{agent()}", *java[1:])
    assert "reports its own" in attach_warm(idle, process, 200)
    allocate(process, 5000, steps=10)
    check_sites(idle, 5000)
    assert list(listed(idle, "--by", "class"))[:3] == [
        "Allocs$Small",
        "java.lang.String[]",
        "byte[]",
    ]
    process.communicate()

    run = idle.spawn(program("jitprof-run"), "--alloc", "--", *java, **PIPES)
    run.communicate("1000\n")
    found = listed(idle, idle.work / "jitprof.data", "--by", "class")
    assert found["Allocs$Small"] == pytest.approx(500 * MIB, rel=0.2)


def test_node(idle, node):
    script = WORKLOAD_SOURCES / "allocs.js"
    idle.run(program("jitprof-run"), *DENSE, "--", node, script, 1500)
    check_sites(idle, 1500, idle.work / "jitprof.data")


def test_a_runtime_that_offers_nothing_says_so(idle, runtime):
    command = (program("jitprof-run"), "--alloc", "--", runtime("dart", "dart"), "--version")
    said = idle.spawn(*command, stderr=subprocess.PIPE, text=True).communicate()[1]
    assert "runtime does not say what it allocates" in said


def test_usage(session):
    done = session.command("report", "--by", "class", check=False)
    assert (done.returncode, "--alloc" in done.stderr) == (2, True)
