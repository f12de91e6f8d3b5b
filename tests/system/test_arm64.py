"""A cross build in an arm64 guest, in which all of our own code signs its return addresses.

Emulation is slow, so the guest only records. This machine's own build makes the reports, which also
shows that a profile opens on another architecture.
"""

import base64
import json
import re
import subprocess

import harness
import pytest
from machines import CrossGuest
from stacks import Stacks

WORKLOADS = "/opt/build/tests/workloads"
SOURCES = "/opt/tests/workloads"
NODE = " ".join(("node", *harness.NODE_PERF_MAP))
START = """
jitprofd --frequency 99 --cgroup /sys/fs/cgroup/work >/tmp/log 2>&1 &
until jitprof-ctl status >/dev/null; do kill -0 $! || { cat /tmp/log >&2; exit 1; }; sleep 0.5; done
"""


class Profile:
    def __init__(self, guest, selection):
        self.path = guest.dir / "profile"
        saved = guest.output(f"jitprof-ctl dump {selection} --with-code -o - | base64")
        self.path.write_bytes(base64.b64decode(saved))

    def command(self, name, *arguments):
        argv = [
            harness.from_environment("JITPROF_OWN_BUILD_DIR") / f"client/jitprof-{name}",
            *arguments,
            self.path,
        ]
        return subprocess.run(argv, capture_output=True, text=True, check=True)

    def stacks(self, *selection):
        folded = self.command("report", *selection, "--no-debug-info", "--format", "folded")
        return Stacks.parse(folded.stdout)

    def report(self, *selection):
        return json.loads(self.command("report", *selection, "--format", "json").stdout)


def work(guest, script):
    """Runs a script where the daemon samples."""
    return guest.output(f"echo $$ >/sys/fs/cgroup/work/cgroup.procs\n{script}")


def record(guest, script):
    since = guest.output("date +%s.%N")
    work(guest, script)
    return Profile(guest, f"--since @{since[:17]}")


@pytest.fixture(scope="module")
def guest():
    with CrossGuest() as machine:
        machine.run(f"mkdir /sys/fs/cgroup/work\n{START}")
        # Emulated, libraries can take longer to load than samples are held for.
        record(machine, f"{WORKLOADS}/split 0.5")
        yield machine


def assert_walked(stacks, *chain):
    """All that is in the last of `chain` has come from the root, through just these calls."""
    inside = stacks.having(chain[-1])
    assert inside.seconds, stacks
    assert inside.share(lambda s: s.frames[0] == "_start" and s.has_chain(*chain)) >= 95, inside


def test_pointers_are_signed(guest):
    code = subprocess.run(
        ["aarch64-linux-gnu-objdump", "--disassemble=burn_50", guest.root / "opt/split"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "paciasp" in code.stdout
    assert " paca " in guest.output("cat /proc/cpuinfo")


@pytest.mark.parametrize("name", ["daemon-aarch64", "worker-aarch64", "annotate-code"])
def test_units(guest, name):
    guest.run(f"CK_DEFAULT_TIMEOUT=300 /opt/build/tests/unit/test-{name} >&2")


def test_a_profile_of_x86_64_opens(guest):
    fixture = "tests/fixtures/0.1.0.data"
    options = "--no-debug-info --format folded"
    own = harness.from_environment("JITPROF_OWN_BUILD_DIR") / "client/jitprof-report"

    here = subprocess.check_output([own, *options.split(), harness.SOURCE_DIR / fixture], text=True)

    assert here
    assert guest.output(f"jitprof-report {options} /opt/{fixture}") == here.strip()


def test_native_stacks(guest):
    stacks = record(guest, f"{WORKLOADS}/split 2").stacks("--comm", "split")

    descent = ("main", *("descend_a", "descend_b", "descend_c") * 20, "run_rounds")
    assert_walked(stacks, *descent, "burn_50")
    assert stacks.split("burn_50", "burn_30", "burn_20") == pytest.approx([50, 30, 20], abs=10)


def test_hard_places(guest):
    script = f"for it in signal:1 vdso:3 plt:2 kernel:1; do {WORKLOADS}/scenes ${{it/:/ }}; done"

    stacks = record(guest, script).stacks("--comm", "scenes")

    in_handler = ("interrupted", "__kernel_rt_sigreturn", "on_signal", "handler_work")
    assert_walked(stacks, "main", "scene_signal", "await_signal", *in_handler)
    assert_walked(stacks, "main", "scene_plt", "plugin_nothing")
    assert_walked(stacks.having("scene_vdso"), "clock_gettime", "__kernel_clock_gettime")
    assert_walked(stacks.having("vfs_read"), "main", "scene_kernel")
    stubs = stacks.where(lambda s: s.frames[-1].endswith("@plt") and s.has("main"))
    assert {"scene_plt", "scene_vdso"} & {stack.frames[-2] for stack in stubs}, stubs


def test_maps_dumps_and_the_socket(guest):
    script = "JITPROF_BUILD_DIR=/opt/build python3 -B /opt/tests/system/generate.py"

    stacks = record(guest, script).stacks("--comm", "fakejit")

    for source in ("PerfMap", "Jitdump", "Socket"):
        caller = f"{source}_caller"
        assert_walked(stacks, "do_call", caller, "native_bridge", caller, f"{source}_framed")
        assert_walked(stacks, "main", "do_call", caller, f"{source}_frameless")
    # Until the collector hears of a rule, which takes long here, stacks are cut and say so.
    ruled = stacks.where(lambda stack: stack.frames[0] != "[truncated: code replaced]")
    for source in ("Jitdump", "Socket"):
        assert_walked(ruled, "main", "do_call", f"{source}_ruled_caller", f"{source}_ruled")


def test_the_example_with_its_scopes_and_code(guest):
    profile = record(guest, "/opt/build/examples/tinyjit 2")

    stacks = profile.stacks("--comm", "tinyjit", "--label", "phase=steady")
    called = ("main", "run_tier", "scramble (demo.tiny:1)")
    assert stacks.having(called[-1]).seconds > 0.4
    inside = stacks.having(called[-1])
    assert inside.share(lambda s: s.frames[0] == "[scope: demo.tiny]" and s.has_chain(*called)) > 95
    listing = guest.output("jitprof-annotate --comm tinyjit --function scramble --threshold 0")
    assert re.search(r"mul +x1, x1, x2", listing), listing
    profile.command("ctl", "dump", "--comm", "tinyjit", "--elf", guest.dir / "elf")
    [elf] = (guest.dir / "elf").iterdir()
    disassembled = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", elf], text=True)
    assert re.search(r"mul\s+x1, x1, x2", disassembled)
    if harness.DEBIAN_ARCHITECTURE != "arm64":
        assert "another kind of machine" in profile.command("annotate", "--comm", "tinyjit").stdout


def test_present_stacks(guest):
    pid = work(guest, f"{WORKLOADS}/waiters spin >/dev/null 2>&1 & echo $!")
    guest.run(f"until grep -q spinner /proc/{pid}/task/*/comm; do sleep 0.1; done")

    guest.run(f"for i in 1 2 3 4 5; do jitprof-ctl stack {pid} | grep -q _start && break; done; :")
    threads = json.loads(guest.output(f"jitprof-ctl stack {pid} --format json"))["threads"]
    guest.run(f"kill {pid}")

    names = {thread["name"]: [frame["name"] for frame in thread["frames"]] for thread in threads}
    assert [thread["end"] for thread in threads] == ["root"] * 4
    assert "wait_for_lock" in names["locker"]


def recorded(guest, options, command):
    """The standard output of a command under jitprof-run, and its profile."""
    said = work(guest, f"jitprof-run -F 99 {options} -o /tmp/run.data -- {command}")
    return said, Profile(guest, "/tmp/run.data")


@pytest.mark.parametrize("source", ["malloc", "api"])
def test_allocations(guest, source):
    _, profile = recorded(guest, "--alloc", f"{WORKLOADS}/allocs {source} 20")

    sizes = {row["name"]: row["total_bytes"] for row in profile.report("--alloc")["rows"]}
    assert sizes["main"] == pytest.approx(20 << 20, rel=0.5)
    assert sizes["small_50"] > sizes["main"] / 5


def test_cpython_and_its_collections(guest):
    stacks = record(guest, f"python3 {SOURCES}/split.py 3").stacks("--comm", "python3")
    garbage = f"sh -c '(sleep 2; echo 3000) | python3 {SOURCES}/gc/garbage.py'"
    said, profile = recorded(guest, "--gc", garbage)

    functions = [
        f"burn_{n} ({SOURCES}/split.py:{line})" for n, line in ((50, 18), (30, 22), (20, 26))
    ]
    assert stacks.split(*functions) == pytest.approx([50, 30, 20], abs=10)
    assert stacks.having(functions[0]).share(lambda stack: stack.frames[0] == "_start") >= 95
    expected = [f"generation {number}" for number in said.split()[1:]]
    kinds = " ".join(collection["kind"] for collection in profile.report("--gc")["collections"])
    assert len(expected) > 5
    assert " ".join(expected) in kinds


def test_node_needs_a_map_and_says_so(guest):
    warnings = record(guest, "node -e 0").command("report").stderr
    stacks = record(guest, f"{NODE} {SOURCES}/split.js 3").stacks("--comm", "node")

    assert re.search("On arm64, V8 cannot .*--perf-prof", warnings)
    burning = stacks.where(lambda s: any(frame.startswith("burn") for frame in s.frames))
    assert burning.seconds > 1.5
    assert burning.share(lambda s: s.frames[0] == "_start" and "runRounds" in str(s.frames)) >= 95
