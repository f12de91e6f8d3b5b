"""After each fault, earlier data is readable, the loss is counted, and sampling goes on."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from answers import UNNAMED, assert_callees, assert_time, engine_of
from fakejit import FakeJit, PerfMap
from harness import has_ended, let_run, program, wait_until, workload

KILLS = int(os.environ.get("JITPROF_KILLS", "4"))
SLOW = "JITPROF_KILLS" in os.environ


def shown(session, *selection):
    """The selected stacks' times, and what the command warned of."""
    arguments = (*selection, "--no-debug-info", "--format", "folded")
    done = session.command("report", *arguments)
    return sorted(done.stdout.splitlines()), done.stderr


class Witness:
    """A process that has been profiled whole, and has to read the same ever after."""

    def __init__(self, session, seconds=0.05, prefix=()):
        self.session = session
        self.pid = session.run(*prefix, workload("split"), seconds).pid
        self.lines, _ = shown(session, "--pid", self.pid)
        assert any(";main;" in line and ";burn_" in line for line in self.lines), self.lines

    def check(self):
        assert shown(self.session, "--pid", self.pid)[0] == self.lines


def kill_while_starting(session, delay):
    timer = threading.Timer(delay, session.signal, [signal.SIGKILL])
    timer.start()
    with contextlib.suppress(RuntimeError):
        session.start("--frequency", 999)
    timer.join()
    session.kill()


def kill_while_writing(session, victim, dice):
    """A reset closes the open segments, and rewrites each that has the process."""
    session.run(workload("symbols"), 0.02)
    engine = engine_of(session)
    reset = [program("jitprof-ctl"), "reset", "--comm", "symbols"]
    with subprocess.Popen(reset, env=session.environment, stderr=subprocess.DEVNULL):
        time.sleep(dice.uniform(0, 0.03))
        if victim == "all":
            session.signal(signal.SIGKILL)
        else:
            os.kill(engine if victim == "engine" else session.daemon.pid, signal.SIGKILL)
    wait_until(lambda: has_ended(engine), "the engine has ended")
    session.wait_for_daemon()


def test_sigkills_at_random_moments(session):
    dice, witnesses, salvaged = random.Random(1), [], 0
    for kill in range(KILLS):
        began = time.monotonic()
        session.start("--frequency", 999)
        start_seconds = time.monotonic() - began
        salvaged += session.status()["events"]["segments_salvaged"]
        witnesses.append(Witness(session))
        dice.choice(witnesses).check()
        assert "warning" not in shown(session, "--all")[1]

        moment = ("start", "all", "engine", "monitor")[kill % 4]
        if moment == "start":
            session.kill()
            kill_while_starting(session, dice.uniform(0.01, start_seconds))
        else:
            kill_while_writing(session, moment, dice)

    session.start("--frequency", 0)
    for witness in witnesses:
        witness.check()
    assert salvaged >= KILLS // 4


def test_a_full_disk(session):
    store = session.dir / "store"
    store.mkdir()
    mount = f'mount -t tmpfs -o size=256k,mode=700 tmpfs {store} && exec "$@"'
    session.start("--frequency", 999, prefix=("unshare", "--mount", "sh", "-c", mount, "sh"))
    before = Witness(session)
    filler = Path(f"/proc/{session.daemon.pid}/root{store}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(1 << 20))

    def has_lost():
        session.folded("--pid", session.run(workload("split"), 0.1, 500).pid)
        return session.status()["dropped"]["store_failed"]

    wait_until(has_lost, "the last page is full")
    has_lost()
    before.check()
    session.check()

    filler.unlink()
    time.sleep(1)  # the store's pause after it could make no segment
    lost = session.status()["lost"]
    Witness(session)
    before.check()
    assert session.status()["lost"] == lost


@pytest.mark.parametrize(
    ("harm", "warning"),
    [
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "is damaged"),
        (lambda data: data[:-9], "is cut short"),
    ],
    ids=["damaged", "cut"],
)
def test_a_harmed_segment(daemon, harm, warning):
    earlier = Witness(daemon)
    last = Witness(daemon)
    assert daemon.stop() == 0
    segment = max((daemon.dir / "store").glob("*/*/*"), key=lambda path: path.stat().st_size)
    segment.write_bytes(harm(segment.read_bytes()))

    daemon.start("--frequency", 999)
    earlier.check()
    Witness(daemon)
    assert warning in shown(daemon, "--all")[1]
    assert shown(daemon, "--pid", last.pid)[0] != last.lines


def kill_workers(engine):
    for listing in Path(f"/proc/{engine}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for worker in listing.read_text().split():
                os.kill(int(worker), signal.SIGKILL)
                return True
    return False


def test_a_crashed_worker(daemon):
    before, engine = Witness(daemon), engine_of(daemon)
    script = "setInterval(function busy() { for (let i = 0; i < 1e6; i++); }, 50)"
    node = daemon.spawn("node", "-e", script)
    while not daemon.status()["events"]["binaries_unreadable"]:
        for _ in range(200):
            kill_workers(engine)
            time.sleep(0.001)

    assert daemon.folded("--pid", node.pid).seconds
    before.check()
    assert "local_work" in daemon.folded("--pid", daemon.run(workload("symbols"), 0.1).pid).names
    if SLOW:  # the binary gets another try after a minute
        time.sleep(70)
        assert daemon.folded("--pid", node.pid, "--since", "-3s").having("_start", "uv_run").seconds


# Puts one program's wall clock an hour forward, while there is a file STEPPED.
STEPPING = r"""
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += clock == CLOCK_REALTIME && access(STEPPED, F_OK) == 0 ? 3600 : 0;
    return result;
}
"""


def start_with_a_clock(session, stepped):
    library = session.root / "stepping.so"
    compiler = ["cc", "-shared", "-fPIC", f'-DSTEPPED="{stepped}"', "-xc", "-", "-o", library]
    subprocess.run(compiler, input=STEPPING, text=True, check=True)
    library.chmod(0o755)
    session.start("--frequency", 0, prefix=("env", f"LD_PRELOAD={library}"))


def test_a_map_that_is_first_read_after_a_clock_step(session):
    stepped = session.root / "stepped"
    start_with_a_clock(session, stepped)
    jit = FakeJit(session)
    address = jit.emit()
    PerfMap(jit).load(address, b"early")
    session.status()

    stepped.touch()
    session.command("ctl", "set", "frequency", 999)
    jit.call(0.1, address)
    assert_callees(jit, {"early": 0.1})


def test_an_earlier_processes_map_stays_stale_after_a_step_back(session):
    stepped = session.root / "stepped"
    stepped.touch()
    start_with_a_clock(session, stepped)
    before_its_start = time.time() + 3600 - 1
    jit = FakeJit(session)
    address, later = jit.emit(), jit.emit()
    names = PerfMap(jit)
    names.load(address, b"stale")
    os.utime(f"/tmp/perf-{jit.pid}.map", (before_its_start, before_its_start))

    stepped.unlink()
    session.command("ctl", "set", "frequency", 999)
    jit.call(0.1, address)
    assert_callees(jit, {UNNAMED: 0.1})
    assert session.status()["events"]["maps_stale"] == 1

    names.load(later, b"appended")
    jit.call(0.1, later)
    assert_callees(jit, {UNNAMED: 0.1, "appended": 0.1})


def test_the_rings_overflow(daemon):
    before = Witness(daemon)
    one_cpu = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    running = daemon.spawn(*one_cpu, workload("split"), 600, 1500)
    let_run(running, 0.05)
    with daemon.paused():
        let_run(running, 0.4)
        running.kill()
        daemon.run(*one_cpu, "sh", "-c", "for i in $(seq 300); do /bin/true; done")

    wait_until(lambda: not daemon.status()["pending"], "the engine has caught up")
    after = Witness(daemon, 0.2, one_cpu)
    before.check()
    status = daemon.status()
    assert status["dropped"]["ring_full"] > 100
    assert status["events"]["process_records_lost"] > 100
    assert_time(daemon.folded("--pid", after.pid).having("main"), 0.2)


def fill_table_of_recorded(session):
    """With pids that no process can have."""
    descriptors = Path(f"/proc/{engine_of(session)}/fdinfo").iterdir()
    ids = re.findall(r"map_id:\s*(\d+)", "".join(each.read_text() for each in descriptors))
    maps = [
        json.loads(subprocess.check_output(["bpftool", "--json", "map", "show", "id", each]))
        for each in ids
    ]
    table = next(each for each in maps if each["name"] == "targets")
    value = "0 " * table["bytes_value"]
    updates = "".join(
        f"map update id {table['id']} key {i % 256} {i // 256} 0 1 value {value}\n"
        for i in range(table["max_entries"] - 1)
    )
    subprocess.run(["bpftool", "batch", "file", "-"], input=updates, text=True, check=True)


def test_children_that_find_the_table_of_recorded_processes_full(session):
    session.start("--frequency", 0)
    shell = session.spawn("sh", stdin=subprocess.PIPE)
    session.command("attach", shell.pid)
    with session.paused():
        fill_table_of_recorded(session)
        shell.communicate(b"/bin/true; /bin/true; /bin/true; exit")
    assert session.status()["events"]["children_not_recorded"] == 3

    running = session.spawn(workload("split"), 600)
    wait_until(
        lambda: session.command("attach", running.pid, check=False).returncode == 0, "there is room"
    )
    wait_until(lambda: session.status()["samples"], "it is sampled")
