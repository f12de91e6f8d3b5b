"""--off-cpu, against what each workload learns from the scheduler about its own waits."""

import contextlib
import json
import re
import subprocess
import time
from pathlib import Path

import pytest
from commands import start
from harness import WORKLOAD_SOURCES, children_of, program, wait_until, workload

ALICE, BOB = 50001, 50002
PYTHON = ["/usr/bin/python3", WORKLOAD_SOURCES / "blocking.py"]


def go(process):
    process.stdin.write(b"\n")
    process.stdin.flush()


def launch(session, *argv):
    return session.spawn(program("jitprof-run"), "--off-cpu", "--", *argv, stdout=subprocess.PIPE)


def within(stacks, function):
    pattern = re.compile(rf"(^|\.){function}\b")
    return stacks.where(lambda stack: any(map(pattern.search, stack.frames)))


def assert_known(stacks, answers, error=0.05):
    measured = {function: within(stacks, function).seconds for function in answers}
    assert measured == pytest.approx(answers, rel=error), stacks


def tracepoints(session):
    """How many of the daemon's programs are attached to one."""
    [engine] = children_of(session.daemon.pid)
    count = 0
    for path in Path(f"/proc/{engine}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += bool(re.search(r"link_type:\s(tracing|raw_tracepoint)", path.read_text()))
    return count


def check_known(session, *argv):
    process = start(session, *argv)
    session.command("attach", "--off-cpu", "-F", 99, process.pid)
    go(process)
    answers = json.loads(process.stdout.readline())
    process.wait()

    stacks = session.folded("--off-cpu")
    assert answers["nap"] > 0.45
    assert_known(stacks, answers)
    for function in answers:
        assert within(stacks, function).share(lambda stack: stack.has("do_syscall_64")) > 95
        assert not any("[truncated" in name for name in within(stacks, function).names)
    assert session.status()["lost"] == 0


def test_c(idle):
    check_known(idle, workload("blocking"), "known")

    report = idle.report("--off-cpu")
    assert report["blocked_ns"] > 1e9 > 10 * idle.report()["cpu_ns"]
    assert "of blocked time" in idle.command("report", "--off-cpu", "--tree").stdout


def test_node(idle, runtime):
    check_known(idle, runtime("node24", "node"), WORKLOAD_SOURCES / "blocking.js")


def test_java(idle):
    subprocess.run(["javac", "-d", idle.work, WORKLOAD_SOURCES / "java/Blocking.java"], check=True)
    check_known(idle, "java", "-XX:-UsePerfData", "-cp", idle.work, "Blocking")


def test_python(idle):
    check_known(idle, *PYTHON, "known")


def test_frequent_waits_are_drawn_and_rare_ones_are_not_missed(idle):
    answers = json.load((run := launch(idle, workload("blocking"), "flurry")).stdout)
    assert run.wait() == 0

    stacks = idle.folded("jitprof.data", "--off-cpu")
    assert_known(stacks, {"nap": answers["nap"]})
    # A busy host stretches a few of the short ones a hundredfold.
    assert_known(stacks, {"doze": answers["doze"]}, error=0.2)
    assert idle.report("jitprof.data", "--off-cpu")["samples"] < 9000  # of 12,000 waits


def test_being_preempted_is_not_blocking(idle):
    assert launch(idle, workload("blocking"), "crowd").wait() == 0

    assert idle.folded("jitprof.data").having("compete").seconds > 0.15
    stacks = idle.folded("jitprof.data", "--off-cpu")
    assert stacks.having("run_two").seconds > 0.19
    assert stacks.having("compete").seconds < 0.01


@pytest.mark.parametrize("language", ["c", "python"])
def test_deadlock_from_before_the_recording(idle, language):
    process = start(idle, *(PYTHON if language == "python" else [workload("blocking")]), "deadlock")
    time.sleep(0.5)
    idle.command("attach", "--off-cpu", process.pid)
    [recording] = idle.status()["recordings"]

    def stuck():
        return within(idle.folded("--off-cpu"), "embrace").seconds / 2

    def elapsed():
        return time.time() - recording["start_ns"] / 1e9

    time.sleep(1)
    wait_until(stuck, "both threads have stacks")
    least, live, most = elapsed(), stuck(), elapsed()
    assert 0.95 * least < live < most

    least = elapsed()
    idle.command("ctl", "detach", process.pid)
    most, ended = elapsed(), stuck()
    assert 0.95 * least < ended < most
    time.sleep(0.2)
    assert stuck() == ended


def test_deadlock_that_is_killed_keeps_its_names(idle):
    run = launch(idle, *PYTHON, "deadlock")
    assert run.stdout.readline() == b"started\n"
    wait_until(lambda: within(idle.folded("--off-cpu"), "wait_for_lock").seconds > 1, "it is seen")
    seen = within(idle.folded("--off-cpu"), "wait_for_lock").seconds
    time.sleep(0.3)
    run.terminate()
    run.wait()

    assert within(idle.folded("jitprof.data", "--off-cpu"), "wait_for_lock").seconds > seen + 0.57


def test_only_those_who_ask_pay_or_see(idle):
    asked, plain, _ = (start(idle, workload("blocking"), "deadlock", uid=ALICE) for _ in range(3))
    before = tracepoints(idle)
    idle.command("attach", plain.pid, uid=ALICE)
    assert tracepoints(idle) == before
    assert "jitprof-attach --off-cpu" in idle.command("report", "--off-cpu", uid=ALICE).stderr

    idle.command("attach", "--off-cpu", asked.pid, uid=ALICE)
    assert tracepoints(idle) == before + 2
    wait_until(lambda: idle.folded("--off-cpu", uid=ALICE).having("embrace").seconds, "it is seen")
    rows = idle.report("--all", "--off-cpu", "--by", "process")["rows"]
    assert [row["pid"] for row in rows] == [asked.pid]
    assert idle.report("--all", "--off-cpu", uid=BOB)["samples"] == 0

    idle.command("ctl", "detach", asked.pid, uid=ALICE)
    assert tracepoints(idle) == before
    stored = idle.report("--all", "--off-cpu")["samples"] + idle.report("--all")["samples"]
    status = idle.status()
    assert (status["samples"], status["stored"], status["pending"]) == (stored, stored, 0)


def test_process_that_leaves_the_daemons_cgroup_is_left_alone(idle):
    process = start(idle, workload("blocking"), "known")
    idle.command("attach", "--off-cpu", process.pid)
    (idle.cgroup.parent / "cgroup.procs").write_text(str(process.pid))
    go(process)
    assert process.wait() == 0

    assert idle.folded("--off-cpu").having("nap").seconds == 0
