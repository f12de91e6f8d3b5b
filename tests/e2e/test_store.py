"""What the store keeps, and how samples are selected from it."""

import random
import shutil
import time
from subprocess import PIPE

import pytest
from answers import assert_split, assert_time
from fakejit import FakeJit, Socket
from harness import cgroup_of, cpu_seconds, let_run, workload


def totals(stacks):
    return {(stack.process, stack.frames): stack.seconds for stack in stacks}


def test_restart_keeps_history(daemon):
    first = daemon.run(workload("split"), 0.5).pid
    before = daemon.folded("--pid", first)
    assert_time(before, 0.5)
    assert daemon.stop() == 0

    daemon.start("--frequency", 999)
    daemon.run(workload("symbols"), 0.3)
    assert totals(daemon.folded("--pid", first)) == totals(before)
    assert daemon.folded("--all").names >= {"burn_50", "local_work"}


def test_sigterm_loses_nothing(daemon):
    """Nothing asks for a report before the signal, since that would write the samples out."""
    daemon.run(workload("split"), 0.5)
    taken = daemon.status()["samples"]
    assert daemon.stop() == 0
    daemon.start("--frequency", 0)
    assert daemon.report("--all")["samples"] >= taken > 400
    assert_time(daemon.folded("--all").having("main", "run_rounds"), 0.5)


def test_sigterm_in_a_new_process_first_moments(daemon):
    daemon.run(workload("split"), 0.1)
    assert daemon.stop() == 0
    daemon.start("--frequency", 0)
    assert daemon.folded("--all").having("main", "run_rounds").seconds >= 0.08


def test_sigkill_loses_at_most_the_last_5_seconds(daemon):
    ended = daemon.run(workload("symbols"), 0.6).pid
    running = daemon.spawn(workload("split"), 600)
    let_run(running, 0.5)
    safe = cpu_seconds(running.pid)
    time.sleep(5)
    daemon.kill()

    daemon.start("--frequency", 0)
    assert daemon.folded("--pid", ended).seconds >= 0.97 * 0.6
    assert daemon.folded("--pid", running.pid).having("main").seconds >= 0.97 * safe


def test_the_store_stays_within_its_size(session):
    size = 2 << 20
    session.start("--frequency", 999, "--store-size", size)
    jit = FakeJit(session)
    socket, address, noise = Socket(jit), jit.emit(), random.Random(1)
    sizes = []
    # Names that do not compress: four times the store in all.
    for batch in range(8):
        for _ in range(128):
            socket.load(address, b"batch%d " % batch + noise.randbytes(8000).hex().encode())
            jit.call(0.0025, address)
        batches = {name.split()[0] for name in jit.callees()}
        assert f"batch{batch}" in batches
        files = [path for path in (session.dir / "store").rglob("*") if path.is_file()]
        sizes.append(sum(path.stat().st_size for path in files))
    assert size / 4 < max(sizes) <= size
    assert 0 < session.status()["store_bytes"] <= size
    assert "batch0" not in batches


def test_a_saved_profile_reads_as_the_live_one(daemon):
    pid = daemon.run(workload("scenes"), "kernel", 0.3).pid
    saved = daemon.work / "saved.data"
    daemon.command("ctl", "dump", "--pid", pid, "-o", saved)
    live = daemon.folded("--pid", pid)
    assert_time(live, 0.3)
    assert daemon.stop() == 0
    assert totals(daemon.folded(saved)) == totals(live)


def test_mixed_rates_add_up_to_the_cpu_time_used(session):
    session.start("--frequency", 199)
    process = session.spawn(workload("split"), 3)
    let_run(process, 0.8)
    session.command("attach", "-F", 1999, process.pid)
    let_run(process, 0.8)
    session.command("ctl", "detach", process.pid)
    assert process.wait() == 0

    recorded, everything = session.report(), session.report("--pid", process.pid)
    assert recorded["cpu_ns"] / recorded["samples"] == pytest.approx(1e9 / 1999, rel=0.05)
    assert recorded["samples"] < everything["samples"]
    # Counting the recorded part twice would add more than a quarter.
    assert everything["cpu_ns"] == pytest.approx(3e9, rel=0.12)
    assert_split(session.folded("--pid", process.pid), points=5)


def test_frequency_is_set_while_running(session):
    session.start("--frequency", 0)
    for frequency in (499, 0, 97):
        session.command("ctl", "set", "frequency", frequency)
        assert session.status()["frequency"] == frequency
        stacks = session.folded("--pid", pid := session.run(workload("split"), 0.6).pid)
        if frequency == 0:
            assert stacks.seconds == 0
            continue
        assert_time(stacks, 0.6)
        assert 0.8 <= session.report("--pid", pid)["samples"] / (0.6 * frequency) <= 1.5


def test_depth_is_set_while_running(daemon):
    def working(depth):
        daemon.command("ctl", "set", "depth", depth)
        pid = daemon.run(workload("split"), 0.4).pid
        return daemon.folded("--pid", pid).where(lambda stack: stack.frames[-1] == "burn_50")

    shapes = {(stack.frames[0], len(stack.frames)) for stack in working(20)}
    assert shapes == {("[truncated: depth limit]", 1 + 20)}
    assert working(100).share(lambda stack: stack.frames[0] == "_start") >= 99


def next_second():
    """Waits for the next whole second, and spells it as --since takes it."""
    moment = int(time.time()) + 1
    time.sleep(max(0, moment - time.time()))
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def test_each_selection(daemon):
    web = shutil.copy(workload("split"), daemon.work / "web")
    pid = daemon.run(web, 0.3, cgroup="front/one").pid
    between = next_second()
    family = daemon.spawn(workload("family"), 0.2, cgroup="front-desk", stdin=PIPE, stdout=PIPE)
    parent = cgroup_of(family.pid).removesuffix("/front-desk")
    family.communicate(b"\n")

    threads = {"present_thread", "future_thread"}
    expected = {
        ("--all",): {"burn_50", "later_child", *threads},
        (): {"burn_50", "later_child", *threads},
        ("--pid", pid): {"burn_50"},
        ("--pid", family.pid): threads,
        ("--pid", pid, "--pid", family.pid): {"burn_50", *threads},
        ("--comm", "web"): {"burn_50"},
        ("--comm", "we"): set(),
        ("--exe", web): {"burn_50"},
        ("--exe", "family"): {"later_child", *threads},
        ("--cgroup", f"{parent}/front"): {"burn_50"},
        ("--cgroup", f"{parent}/front-desk"): {"later_child", *threads},
        ("--thread", "future"): {"future_thread"},
        ("--until", between): {"burn_50"},
        ("--since", between): {"later_child", *threads},
        ("--since", "-10m", "--comm", "web"): {"burn_50"},
        ("--since", between, "--comm", "web"): set(),
    }
    marks = expected[("--all",)]
    assert {key: daemon.folded(*key).names & marks for key in expected} == expected


def test_reset_deletes_only_what_is_selected(daemon):
    doomed = daemon.run(workload("split"), 0.3).pid
    kept = daemon.run(workload("symbols"), 0.3).pid
    before = daemon.folded("--pid", kept)
    daemon.command("ctl", "reset", "--pid", doomed)
    for _ in range(2):
        assert daemon.folded("--pid", doomed).seconds == 0
        assert totals(daemon.folded("--pid", kept)) == totals(before) != {}
        daemon.stop()
        daemon.start("--frequency", 0)
