"""jitprof-ctl stack, on processes that have no flag and have never been sampled."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from answers import line_of
from commands import start
from container import Container
from harness import DEBIAN_JDK, WORKLOAD_SOURCES, children_of, let_run, wait_until, workload

ALICE, BOB = 50001, 50002
POLLER = "poll\\x0a\\x1b[0m\ufffd"


def threads_of(session, pid, **options):
    done = session.command("ctl", "stack", pid, "--format", "json", **options)
    return json.loads(done.stdout)["threads"]


def tasks(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def state_of(task):
    return (task / "stat").read_text(errors="replace").rsplit(") ", 1)[1][0]


def wait_until_blocked(pid, but=0):
    """For a while, so that no thread is merely on its way to where it will stay."""
    calm = []

    def is_blocked():
        calm.append(sum(state_of(task) in "RD" for task in tasks(pid)) <= but)
        return calm[-5:] == [True] * 5

    wait_until(is_blocked, "its threads have blocked")


def start_waiters(session, scene, *arguments, **options):
    process = start(session, workload("waiters"), scene, *arguments, **options)
    wait_until_blocked(process.pid, but=scene in ("spin", "alternate"))
    return process


def names(thread, *tiers):
    return [frame["name"] for frame in thread["frames"] if not tiers or frame["tier"] in tiers]


def having(threads, name):
    [thread] = (thread for thread in threads if name in names(thread))
    return thread


def places(thread):
    """The frames that have a line, innermost first."""
    return [(frame["name"], frame["line"]) for frame in thread["frames"] if frame["line"]]


def assert_whole(threads):
    assert [thread for thread in threads if thread["end"] != "root"] == []


def test_blocked_and_running_threads(idle):
    process = start_waiters(idle, "spin")
    threads = threads_of(idle, process.pid)

    assert_whole(threads)
    assert [thread["tid"] for thread in threads] == [int(t.name) for t in tasks(process.pid)]
    assert [(thread["name"], thread["state"]) for thread in threads] == [
        ("waiters", "sleeping"),
        (POLLER, "sleeping"),
        ("locker", "sleeping"),
        ("spinner", "running"),
    ]
    main, poller, locker, spinner = threads
    assert "main" in names(main)
    assert names(main)[-1] == "_start"
    assert names(poller, "native")[:2] == ["epoll_wait", "wait_for_event"]
    assert "wait_for_lock" in names(locker)
    assert names(spinner, "native")[0] == "keep_spinning"

    kernel = Path(f"/proc/{locker['tid']}/stack").read_text()
    assert names(locker, "kernel") == re.findall(r"\] (\S+)\+0x", kernel)


def test_a_thread_on_a_cpu_is_caught_by_a_tick(idle):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("with one CPU, no thread runs while the daemon does")
    script = WORKLOAD_SOURCES / "waiters.py"
    pid = start(idle, "nice", "-n", -20, "/usr/bin/python3", script, 0, "spin").pid

    def is_caught():
        """A thread that has been preempted is in the kernel."""
        [thread] = threads_of(idle, pid)
        assert (thread["state"], thread["end"]) == ("running", "root")
        assert places(thread)[-1][0] == "<module>"
        return not names(thread, "kernel") and "keep_spinning" in names(thread)

    wait_until(is_caught, "a tick has found it")
    assert idle.status()["samples"] == 0


def test_scopes_and_labels(idle):
    process = idle.spawn(workload("scoped"), "stay", 1000)
    let_run(process, 0.05)
    process.send_signal(signal.SIGSTOP)
    wait_until_blocked(process.pid)
    [thread] = threads_of(idle, process.pid)
    assert (thread["scopes"], thread["labels"]) == (["once"], {"set": "once"})
    assert "  label set=once\n  scope once\n" in idle.command("ctl", "stack", process.pid).stdout


def test_text(idle):
    pid = start_waiters(idle, "still").pid
    text = idle.command("ctl", "stack", tasks(pid)[-1].name).stdout
    assert text.startswith(f'waiters (pid {pid}): 3 threads\n\nThread {pid} "waiters": sleeping\n')
    assert f'"{POLLER}": sleeping\n' in text
    assert re.search(r"\[kernel\]\n +epoll_wait +libc.so.6\n +wait_for_event +waiters\n", text)


def test_the_process_and_the_store_are_left_alone(idle):
    def switches():
        texts = ((task / "status").read_text(errors="replace") for task in tasks(process.pid)[:3])
        return [re.findall(r"ctxt_switches:\t(\d+)", text) for text in texts]

    process = start_waiters(idle, "spin")
    before = switches()
    with ThreadPoolExecutor(4) as pool:
        for threads in pool.map(lambda _: threads_of(idle, process.pid), range(20)):
            assert_whole(threads)
    assert switches() == before
    assert process.poll() is None
    status = idle.status()
    assert (status["samples"], status["store_bytes"], status["recordings"]) == (0, 0, [])


def test_a_thread_that_moves_gets_no_made_up_stack(daemon):
    pid = start_waiters(daemon, "alternate").pid
    sides = set()
    for _ in range(60):
        thread = having(threads_of(daemon, pid), "alternate")
        descent = [name for name in names(thread) if name in ("left", "right")]
        assert thread["end"] == "root"
        assert len(set(descent)) <= 1
        if any("nanosleep" in name for name in names(thread)):
            assert len(descent) == 400
        sides.update(descent)
    assert sides == {"left", "right"}


def test_a_thousand_threads(idle):
    threads = threads_of(idle, start_waiters(idle, "still", 1500).pid)
    assert_whole(threads)
    assert sum("wait_for_lock" in names(thread) for thread in threads) == 1500


def test_a_stopped_process(idle):
    process = start_waiters(idle, "spin")
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: {state_of(task) for task in tasks(process.pid)} == {"T"}, "it has stopped")
    threads = threads_of(idle, process.pid)
    assert {thread["state"] for thread in threads} == {"stopped"}
    assert having(threads, "keep_spinning")["end"] == "root"


def test_a_process_whose_first_thread_has_ended(idle):
    pid = start_waiters(idle, "leaderless", uid=ALICE).pid
    first, *others = threads_of(idle, pid, uid=ALICE)
    assert (first["state"], first["frames"]) == ("exited", [])
    assert_whole(others)
    assert having(others, "wait_for_lock")


def test_a_cut_stack_says_so(idle):
    idle.command("ctl", "set", "depth", 4)
    pid = start(idle, "/usr/bin/python3", WORKLOAD_SOURCES / "waiters.py", 0).pid
    assert idle.command("ctl", "stack", pid).stdout.endswith("    [truncated: depth limit]\n")


def test_in_a_container(idle):
    outer = start(idle, *Container(idle, workload("waiters")).command("spin"))
    [pid] = children_of(outer.pid)
    wait_until_blocked(pid, but=1)
    threads = threads_of(idle, pid)
    assert_whole(threads)
    assert having(threads, "keep_spinning")
    assert "/app/waiters" in [f["module"] for f in having(threads, "wait_for_lock")["frames"]]


def assert_refused(session, pid, cause, **options):
    done = session.command("ctl", "stack", pid, check=False, **options)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_processes_that_cannot_be_read(idle):
    assert_refused(idle, idle.run("true").pid, "no such process")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as outside:
        assert_refused(idle, outside.pid, "outside the cgroup")


def test_users_see_only_their_own(idle):
    pid = start_waiters(idle, "spin", uid=ALICE).pid
    assert_refused(idle, pid, "permission denied", uid=BOB)
    threads = threads_of(idle, pid, uid=ALICE)
    assert_whole(threads)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
        assert names(having(threads, "wait_for_lock"), "kernel") == ["[kernel]"]

    undumpable = start_waiters(idle, "undumpable", uid=ALICE)
    assert_refused(idle, undumpable.pid, "permission denied", uid=ALICE)


def test_a_setuid_program_belongs_to_root(idle):
    if os.statvfs(idle.root).f_flag & os.ST_NOSUID:
        pytest.skip("/tmp is mounted nosuid")
    binary = Path(shutil.copy(workload("waiters"), idle.root))
    binary.chmod(0o4755)
    pid = start(idle, binary, uid=ALICE).pid
    assert_refused(idle, pid, "permission denied", uid=ALICE)
    assert len(threads_of(idle, pid)) == 3


def test_node(idle, node):
    script = WORKLOAD_SOURCES / "waiters.js"
    pid = start(idle, node, "--allow-natives-syntax", script).pid
    wait_until_blocked(pid, but=1)
    threads = threads_of(idle, pid)

    assert_whole(threads)
    assert places(threads[0])[:3] == [
        ("block", line_of(script, "// blocks")),
        ("outer", line_of(script, "// calls block")),
        ("(anonymous)", line_of(script, "// calls outer")),
    ]
    block = next(frame for frame in threads[0]["frames"] if frame["name"] == "block")
    assert (block["script"], block["tier"], block["inlined"]) == (str(script), "optimized", True)
    assert "uv_run" in names(threads[0])
    assert having(threads, "keepSpinning")["state"] == "running"


@pytest.mark.parametrize("version", ["python3.12", "python3.14"])
def test_python_agrees_with_py_spy(idle, runtime, version):
    script = WORKLOAD_SOURCES / "waiters.py"
    pid = start(idle, runtime(version, "python3"), script, 3).pid
    wait_until_blocked(pid)
    threads = threads_of(idle, pid)

    assert_whole(threads)
    assert places(threads[1])[:2] == [
        ("wait_for_lock", line_of(script, "# blocks")),
        ("through_c", line_of(script, "# calls wait_for_lock")),
    ]
    assert re.search("wait_for_lock .*builtin_sorted.* through_c", " ".join(names(threads[1])))
    if version == "python3.12":
        dump = [runtime("pypi", "py-spy"), "dump", "--json", "--pid", str(pid)]
        theirs = json.loads(subprocess.run(dump, capture_output=True, check=True).stdout)
        assert sorted(map(places, threads)) == sorted(
            [(frame["name"], frame["line"]) for frame in thread["frames"]] for thread in theirs
        )


def test_python_that_spins_beside_many_threads(idle):
    pid = start(idle, "/usr/bin/python3", WORKLOAD_SOURCES / "waiters.py", 300, "spin").pid
    wait_until_blocked(pid, but=1)
    main, *others = threads_of(idle, pid)
    assert [name for name, _ in places(main)] == ["keep_spinning", "main", "<module>"]
    assert [places(thread)[0][0] for thread in others] == ["wait_for_lock"] * 300


def test_java_agrees_with_jstack(idle):
    tools = DEBIAN_JDK / "bin"
    source = WORKLOAD_SOURCES / "java/Waiters.java"
    subprocess.run([tools / "javac", "-d", idle.work, source], check=True)
    pid = start(idle, tools / "java", "-Xbatch", "-XX:TieredStopAtLevel=1", "Waiters").pid
    wait_until_blocked(pid, but=1)
    threads = threads_of(idle, pid)

    assert_whole(threads)
    sleeper = having(threads, "Waiters.main(String[])")
    assert [f["name"] for f in sleeper["frames"] if f["inlined"]] == ["Waiters.nap(long)"]
    assert having(threads, "Waiters.keepSpinning()")["name"] == "spinner"

    dump = subprocess.run([tools / "jstack", str(pid)], capture_output=True, text=True, check=True)
    assert "Found one Java-level deadlock" in dump.stdout
    ours = {t["tid"]: [(name.split("(")[0], str(n)) for name, n in places(t)] for t in threads}
    for name in ("main", "one", "other", "Finalizer", "Reference Handler"):
        tid, text = re.search(
            rf'^"{name}" .*? nid=(\w+)(.*?)\n\n', dump.stdout, re.M | re.S
        ).groups()
        assert ours[int(tid, 0)] == re.findall(r"\tat ([^(]+)\(.*:(\d+)\)", text) != []
