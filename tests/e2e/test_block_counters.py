"""Exact block counts, against known trip counts and through all that can befall a process."""

import itertools
import json
import re
import signal
import subprocess
from pathlib import Path

from harness import WORKLOAD_SOURCES, built, let_run, program, wait_until

ALICE, BOB = 61001, 61002
ROUNDS = {"scramble": 50 * 1009, "stir": 30 * 1009, "settle": 20 * 1009}


class Jit:
    """workloads/counting.py"""

    def __init__(self, session, *lines, **options):
        script = session.public(WORKLOAD_SOURCES / "counting.py")
        library = session.public(built("agents/libjitprof.so"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = session.spawn("/usr/bin/python3", "-IS", script, library, **pipes, **options)
        self.pid = self.process.pid
        self.do(*lines)

    def do(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "done\n"

    def kill(self):
        self.process.kill()
        self.process.wait()


def annotate(session, *selection, **options):
    arguments = (*selection, "--blocks", "--top", 100000, "--format", "json")
    done = session.command("annotate", *arguments, check=False, **options)
    assert done.returncode == 0 or "no samples" in done.stderr, done.stderr
    return json.loads(done.stdout or '{"counted": []}')


def by_id(version):
    return [block["count"] for block in sorted(version["blocks"], key=lambda block: block["id"])]


def counts(session, *selection, **options):
    """By name, the counts of each version."""
    counted = annotate(session, *(selection or ["--all"]), **options)["counted"]
    return {each["name"]: [by_id(version) for version in each["versions"]] for each in counted}


def versions(annotation):
    return [(f["name"], version) for f in annotation["counted"] for version in f["versions"]]


def test_tinyjit_counts_its_trips_exactly(session):
    """With a private daemon, and read from the saved profile."""
    output = session.command("run", "-o", "run.data", "--", built("examples/tinyjit"), 0.6).stdout
    passes = {tier: int(n) for tier, n in re.findall(r"(\w+): (\d+) passes", output)}
    annotation = annotate(session, "run.data")
    assert [each["name"] for each in annotation["counted"]] == list(ROUNDS)
    assert len(versions(annotation)) == len(ROUNDS) * len(passes)
    for name, version in versions(annotation):
        calls = passes[version["tier"]]
        assert by_id(version) == [calls, calls * ROUNDS[name], calls]
        loop = version["blocks"][0]
        assert (loop["id"], loop["successors"]) == (1, [2, 1])
        assert "#2: return x" in version["schedule"]
        assert "inc qword [rcx]" in version["listing"]

        # Both tiers may have had one address. Following the code is an independent account.
        sampled = [each["listings"] for each in annotation["functions"] if each["name"] == name]
        for listing in itertools.chain(*sampled):
            if listing["tier"] == version["tier"]:
                found = listing["blocks"][1]
                assert (loop["offset"], loop["size"]) == (found["offset"], found["size"])
                assert loop["sampled"]["samples"] == found["samples"]
                assert "count" not in found
    assert any(version["sampled"]["samples"] for _, version in versions(annotation))

    text = session.command("annotate", "run.data", "--blocks", "--function", "stir").stdout
    assert re.search(rf"Exact count .* Samples .*\n +{passes['optimized'] * ROUNDS['stir']} ", text)
    assert "│ #1: x *= 48271" in text
    assert "Exact" not in session.command("annotate", "run.data").stdout


def test_zeroing_running_code_deletes_no_samples(daemon):
    jit = daemon.spawn(built("examples/tinyjit"), 1000)
    let_run(jit, 0.2)
    daemon.command("ctl", "reset", "--counters")
    let_run(jit, 0.05)
    jit.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{jit.pid}/stat").read_text(), "it has stopped")
    calls, trips, returns = counts(daemon)["stir"][0]
    assert calls
    assert abs(calls - returns) <= 1
    assert abs(trips - calls * ROUNDS["stir"]) <= ROUNDS["stir"]

    samples = annotate(daemon, "--all")["samples"]
    daemon.command("ctl", "reset", "--counters")
    assert counts(daemon) == {name: [[0, 0, 0]] for name in ROUNDS}
    assert annotate(daemon, "--all")["samples"] >= samples > 0


def test_live_then_killed_and_never_sampled(idle):
    jit = Jit(idle, "new('f', 1, 2**64 - 2, 3)", "new('cold', 0)")
    assert counts(idle) == {"f": [[1, 2**64 - 2, 3]], "cold": [[0]]}
    jit.do("add('f', 1, 1, 0)")
    jit.kill()
    assert counts(idle, "--pid", jit.pid)["f"] == [[2, 2**64 - 1, 3]]

    with idle.paused():
        Jit(idle, "new('brief', 7, 8)", uid=ALICE).kill()
    assert counts(idle, "--comm", "python3", uid=ALICE) == {"brief": [[7, 8]]}
    text = idle.command("annotate", "--blocks", "--function", "brief").stdout
    assert re.findall(r"^ +(\d+) .* #(\d)", text, re.MULTILINE) == [("8", "1"), ("7", "0")]
    assert idle.status()["samples"] == 0


def test_fork_exec_and_recompilation(idle):
    jit = Jit(idle, "new('f', 5, 5)", "new('g', 1)", "in_child('f', 1, 2)", "add('f', 1, 0)")
    assert counts(idle) == {"f": [[6, 5], [1, 2]], "g": [[1]]}
    assert counts(idle, "--pid", jit.pid)["f"] == [[6, 5]]
    jit.do("add('g', 1); free('g'); new('g', 9, 9)")
    jit.do("add('f', 1, 1); os.execv('/bin/sh', ['sh', '-c', 'echo done; read line'])")
    assert counts(idle, "--pid", jit.pid) == {"f": [[7, 6]], "g": [[9, 9], [2]]}


def test_zeroing_and_restarts(session):
    jit = Jit(session, "new('f', 10, 20)", "new('g', 30)")
    session.start("--frequency", 0)
    assert counts(session) == {"f": [[10, 20]], "g": [[30]]}
    jit.do("zero('f')", "add('f', 1, 0)")
    assert counts(session) == {"f": [[1, 0]], "g": [[30]]}
    session.command("ctl", "reset", "--counters")
    jit.do("add('g', 4)", "assert list(arrays['f'][:2]) == [11, 20]")
    session.kill()
    session.start("--frequency", 0)
    assert counts(session) == {"f": [[0, 0]], "g": [[4]]}
    jit.do("add('f', 2, 2); zero('f'); add('f', 0, 3)")
    assert session.stop() == 0
    jit.kill()
    session.start("--frequency", 0)
    assert counts(session) == {"f": [[0, 3]], "g": [[4]]}
    assert [list(folder.iterdir()) for folder in session.dir.rglob("zeroed")] == [[]]


def test_users_see_and_zero_only_their_own(idle):
    first = Jit(idle, "new('first', 1)", uid=ALICE)
    Jit(idle, "new('second', 2)", uid=ALICE)
    Jit(idle, "new('bobs', 3)", uid=BOB)
    undumpable = "ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)"
    Jit(idle, undumpable, "new('guarded', 4)", uid=ALICE).kill()
    assert counts(idle, uid=ALICE) == {"first": [[1]], "second": [[2]]}

    idle.command("ctl", "reset", "--counters", "--pid", first.pid, uid=BOB)
    assert counts(idle, uid=ALICE)["first"] == [[1]]
    idle.command("ctl", "reset", "--counters", "--pid", first.pid, uid=ALICE)
    assert counts(idle, uid=ALICE) == {"first": [[0]], "second": [[2]]}
    idle.command("ctl", "reset", "--counters", uid=ALICE)
    assert counts(idle) == {"first": [[0]], "second": [[0]], "bobs": [[3]], "guarded": [[4]]}
    assert idle.command("ctl", "reset", "--counters", "--since=-1m", check=False).returncode == 2


def test_dumps_and_reset(idle):
    texts = r"schedule=b'a\tb\r\n\x1b[31m\xff', listing=b'mov rax, secret'"
    live = Jit(idle, f"new('f', 1, 2, {texts})", "new('g', 3)")
    Jit(idle, "new('dead', 4)").kill()
    for options, listing in (((), None), (("--with-code",), "mov rax, secret")):
        idle.command("ctl", "dump", "--pid", live.pid, "-o", "d.data", *options)
        assert counts(idle, "d.data") == {"f": [[1, 2]], "g": [[3]]}
        version = dict(versions(annotate(idle, "d.data")))["f"]
        assert (version["schedule"], version["listing"]) == ("a\tb\n\\x1b[31m\ufffd", listing)

    idle.command("ctl", "reset", "--all")
    assert counts(idle) == {}
    live.do("add('g', 1)")
    assert counts(idle) == {"g": [[1]]}


def test_attached_recording_has_only_its_processes(idle):
    jit = Jit(idle, "new('f', 1)")
    Jit(idle, "new('other', 1)")
    assert len(counts(idle)) == 2
    idle.command("attach", jit.pid)
    idle.command("ctl", "detach", jit.pid)
    assert counts(idle, "--threshold", 0) == {"f": [[1]]}


def test_run_saves_the_counts_of_a_killed_grandchild(idle):
    """With the session's daemon, which also has a process that is not the recording's."""
    Jit(idle, "new('other', 1)")
    lines = "new('f', 3, 4); in_child('f', 1, 1); os.kill(os.getpid(), 9)"
    jit = ["/usr/bin/python3", "-IS", WORKLOAD_SOURCES / "counting.py"]
    command = ["sh", "-c", 'echo "$0" | "$@"; true', lines, *jit, built("agents/libjitprof.so")]
    idle.run(program("jitprof-run"), "-F", 1, "-o", "run.data", "--", *command)
    assert counts(idle, "run.data") == {"f": [[3, 4], [1, 1]]}


def test_scope_and_no_socket(idle):
    Jit(idle, "new('contained', 1)", env={"JITPROF_SESSION_DIR": str(idle.work)})
    argv = ["/usr/bin/python3", WORKLOAD_SOURCES / "counting.py", built("agents/libjitprof.so")]
    subprocess.run(argv, input=b"new('outside', 1)\n", env=idle.environment, check=True)
    assert counts(idle) == {"contained": [[1]]}


def test_only_what_changed_is_stored_again(idle):
    n_functions = 20000
    jit = Jit(idle, f"for i in range({n_functions}): new(f'f{{i}}', i, hash(str(i)) % 2**40)")
    sizes = []
    for i in range(3):
        idle.command("ctl", "dump", "--all", "-o", "d.data")
        sizes.append((idle.work / "d.data").stat().st_size)
        jit.do(f"add('f{i}', 100, 0)")
    assert sizes[2] - sizes[0] < sizes[0] / 100
    found = counts(idle)
    firsts = [found[f"f{i}"][0][0] for i in range(n_functions)]
    assert firsts == [100, 101, 102, *range(3, n_functions)]


def test_scribbling_harms_no_other(idle):
    Jit(idle, "new('sound', 1)")
    vandal = Jit(idle, "for i in range(50): new(f'f{i}', i)")
    vandal.do("for i in range(50): arrays[f'f{i}'][-1] = 2**32 - 1 - i")
    assert counts(idle)["sound"] == [[1]]
    assert idle.status()["events"]["block_counters_malformed"] == 50
