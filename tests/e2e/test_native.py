"""Sampling and unwinding of native code that has no frame pointers."""

import re
import subprocess
import time

import pytest
from answers import (
    SPLIT,
    assert_called_by,
    assert_right_or_marked,
    assert_split,
    assert_time,
    complete_percent,
    row_named,
)
from harness import let_run, workload


def descent(depth):
    """The frames from main to run_rounds in `split SECONDS DEPTH`."""
    return ("main", *(f"descend_{'abc'[level % 3]}" for level in range(depth)), "run_rounds")


def play(daemon, scene):
    return daemon.run(workload("scenes"), scene, 0.6).pid


def settle(daemon, process):
    """Waits until the daemon knows all of a process's code, and returns that time for --since."""
    for _ in range(2):
        let_run(process, 0.1)
        daemon.folded("--pid", process.pid)
    return f"@{time.time():.6f}"


def test_split_below_60_frames(daemon):
    pid = daemon.run(workload("split"), 4).pid
    stacks = daemon.folded("--pid", pid)
    assert_split(stacks)
    assert_time(stacks, 4)
    assert complete_percent(daemon.report("--pid", pid)) >= 99.5
    for name in SPLIT:
        assert_called_by(stacks, *descent(60), name, percent=99.5)


def test_most_stacks_are_finished_in_the_kernel(daemon):
    process = daemon.spawn(workload("split"), 600)
    settle(daemon, process)
    before = daemon.status()
    let_run(process, 1.5)
    after = daemon.status()
    by_daemon = after["finished_by_daemon"] - before["finished_by_daemon"]
    assert by_daemon < 0.02 * (after["samples"] - before["samples"])
    assert after["lost"] == 0


def test_500_frames(daemon):
    pid = daemon.run(workload("split"), 1.5, 500).pid
    assert_called_by(daemon.folded("--pid", pid), *descent(500), "burn_20")


def test_hard_case_recursion_deeper_than_the_limit(daemon):
    pid = daemon.run(workload("split"), 0.5, 3000).pid
    stacks = daemon.folded("--pid", pid).having("run_rounds")
    assert stacks.share(lambda stack: stack.frames[0].startswith("[truncated")) == 100
    assert stacks.share(lambda stack: stack.frames[0] == "[truncated: depth limit]") > 50
    assert "[truncated: depth limit]" in daemon.command("report", "--pid", pid, "--tree").stdout
    assert complete_percent(daemon.report("--pid", pid)) < 10
    assert daemon.status()["ends"]["depth_limit"] > 0


def assert_in_handler(stacks, scene):
    assert_time(stacks.having("handler_work"), 0.6)
    assert_called_by(stacks, "main", f"scene_{scene}", "await_signal", "interrupted")
    assert_called_by(stacks, "on_signal", "handler_work")
    assert stacks.having("handler_work").share(lambda s: s.has("interrupted", "on_signal")) >= 99


def test_hard_case_signal_handler(daemon):
    assert_in_handler(daemon.folded("--pid", play(daemon, "signal")), "signal")


def test_hard_case_signal_handler_on_an_alternate_stack(daemon):
    """Until its tables are loaded a process's stack is copied, and a copy holds only one stack."""
    process = daemon.spawn(workload("scenes"), "altstack", 600)
    since = settle(daemon, process)
    let_run(process, 0.6)
    process.kill()
    assert_in_handler(daemon.folded("--pid", process.pid, "--since", since), "altstack")
    early = daemon.folded("--pid", process.pid).having("handler_work")
    assert_right_or_marked(early, "main", "scene_altstack", "await_signal", "interrupted")


def test_hard_case_plt_stub(daemon):
    pid = play(daemon, "plt")
    stacks = daemon.folded("--pid", pid)
    in_stub = stacks.where(lambda s: re.search(r"@plt|unknown in scenes", s.frames[-1]))
    assert in_stub.seconds, stacks
    assert in_stub.share(lambda stack: stack.frames[-3:-1] == ("main", "scene_plt")) >= 99
    assert_called_by(stacks, "main", "scene_plt", "plugin_nothing")
    assert complete_percent(daemon.report("--pid", pid)) >= 99


def test_hard_case_prologue(daemon):
    stacks = daemon.folded("--pid", play(daemon, "prologue"))
    assert stacks.having("all_prologue").seconds > 0.1
    assert_called_by(stacks, "main", "scene_prologue", "all_prologue")


def test_vdso(daemon):
    pid = play(daemon, "vdso")
    assert row_named(daemon.report("--pid", pid, "--by", "module"), "[vdso]")["self_ns"] > 0.1e9
    stacks = daemon.folded("--pid", pid)
    assert stacks.share(lambda stack: stack.has_chain("main", "scene_vdso")) >= 98, stacks
    assert complete_percent(daemon.report("--pid", pid)) >= 99


def test_kernel_frames(daemon):
    pid = play(daemon, "kernel")
    stacks = daemon.folded("--pid", pid)
    reading = stacks.having("_start", "main", "scene_kernel", "do_syscall_64", "vfs_read")
    assert reading.seconds > 0.9 * stacks.seconds, stacks
    row = row_named(daemon.report("--pid", pid), "vfs_read")
    assert (row["module"], list(row["total_tiers"])) == ("[kernel]", ["kernel"])


def test_hard_case_200_runs_of_a_20_ms_program(daemon):
    daemon.run("sh", "-c", 'for i in $(seq 200); do "$0" 0.02; done', workload("split"))
    stacks = daemon.folded("--comm", "split")
    assert_time(stacks.having("run_rounds"), 4)
    assert_called_by(stacks, *descent(60), "burn_50", percent=99.5)
    assert complete_percent(daemon.report("--comm", "split")) >= 99.5


def test_process_older_than_the_daemon(session):
    process = session.spawn(workload("split"), 600)
    let_run(process, 0.05)
    session.start("--frequency", 999)
    let_run(process, 1)
    assert_called_by(session.folded("--pid", process.pid), *descent(60), "burn_50")


def test_another_library_at_the_same_address(daemon):
    """Until the daemon has heard of a new mapping, the kernel walks by the old one's table."""
    plugins = [workload("libfirst.so"), workload("libother.so")] * 2
    process = daemon.run(workload("reload"), 0.4, *plugins, stdout=subprocess.PIPE)
    assert len(set(process.stdout.read().split())) == 1, "the loader chose different addresses"
    stacks = daemon.folded("--pid", process.pid)
    assert_split(stacks, ("first_work", "other_work"), (50, 50), points=5)
    for name in ("first_work", "other_work"):
        assert_right_or_marked(stacks.having(name), "main", "plugin_run", name)
        assert_called_by(stacks, "main", "plugin_run", name, percent=75)


def test_attach_and_detach_cover_threads_and_children(session):
    session.start("--frequency", 0)
    family = session.spawn(
        workload("family"), 0.3, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )
    family.stdout.readline()
    members = ("present_thread", "future_thread", "later_child")

    def one_round():
        family.stdin.write(b"\n")
        assert family.stdout.readline()
        stacks = session.folded("--all")
        return {name: stacks.having(name) for name in members}

    assert not any(stacks.seconds for stacks in one_round().values())
    session.command("attach", family.pid)
    attached = one_round()
    for stacks in attached.values():
        assert_time(stacks, 0.3)
    assert complete_percent(session.report()) >= 99
    assert session.folded().names >= set(members)

    session.command("ctl", "detach", family.pid)
    for name, stacks in one_round().items():
        assert stacks.seconds == pytest.approx(attached[name].seconds, abs=0.003)


def test_nothing_outside_the_cgroup_is_sampled(daemon):
    subprocess.run([workload("symbols"), "0.3"], check=True)
    daemon.run(workload("split"), 0.3, cgroup="below")
    names = daemon.folded("--all").names
    assert "burn_50" in names
    assert "exported_work" not in names
