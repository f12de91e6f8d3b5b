""".NET, with its code map turned on from outside."""

import ctypes
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import harness
import pytest
import splits
from answers import UNNAMED, assert_split, complete_percent, row_named
from conftest import required
from container import UNSHARE
from harness import children_of, let_run, wait_until

BURNS = [f"Split::Burn{share}(uint64) (Split)" for share in (50, 30, 20)]
CALLERS = ["Split::Main(string[]) (Split)", "Split::RunRounds() (Split)"]
QUIET = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
USER = 61001
PR_SET_CHILD_SUBREAPER = 36

every_version = pytest.mark.parametrize("version", ["dotnet8", "dotnet9", "dotnet10"])


def home(version):
    return required(splits.dotnet_home, version)


def compiler(output, *arguments):
    return required(splits.dotnet_compiler, output, *arguments)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dotnet")
    required(splits.dotnet, folder)
    return folder


@pytest.fixture
def start(session, built):
    """Starts the daemon, and gives a function that starts the workload."""
    session.start("--frequency", 0)
    session.environment.update(QUIET, TMPDIR=str(session.work))
    session.public(built / "Split.runtimeconfig.json")
    program = session.public(built / "Split.dll")

    def start(*arguments, version="dotnet10", prefix=(), uid=0, ready=True, **variables):
        argv = harness.strings([*prefix, home(version) / "dotnet", program, *arguments])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = session.spawn(*argv, uid=uid, env={**session.environment, **variables}, **pipes)
        if ready:
            assert process.stdout.readline() == b"ready\n"
        return process

    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    yield start
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0)


def finish(process):
    assert process.communicate(timeout=harness.PATIENCE)[0] == b"right\n"
    assert process.returncode == 0


def descriptors(pid):
    return [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]


def is_on(pid):
    """Whether it has a map or a dump open."""
    return any(re.search(r"/(jit-\d+\.dump|perf-\d+\.map)$", path) for path in descriptors(pid))


def files_of(pid):
    return [path.name for path in Path("/tmp").glob(f"[jp]*-{pid}.*")]


def keepers():
    """What attach has left running. The `start` fixture makes those our children."""
    argv = harness.strings(["pgrep", "-P", os.getpid(), "-x", "jitprof-attach"])
    found = subprocess.run(argv, capture_output=True, check=False).stdout.split()
    return [pid for pid in map(int, found) if not os.waitpid(pid, os.WNOHANG)[0]]


def assert_undone(pid):
    wait_until(lambda: not keepers(), "nothing is left behind")
    assert not is_on(pid)
    assert not files_of(pid)


def record(session, process, seconds, pid=None, **options):
    """Returns what attach printed."""
    pid = pid or process.pid
    done = session.command("attach", "--enable-maps", pid, **options)
    goal = harness.cpu_seconds(pid) + seconds
    wait_until(lambda: harness.cpu_seconds(pid) >= goal, "the workload has run")
    session.command("ctl", "detach", pid, **options)
    wait_until(lambda: not keepers(), "the map is off")
    return done


def named_percent(stacks):
    """Of the frames in generated code. The runtime's own libraries come without symbols."""
    frames = [(name, stack.seconds) for stack in stacks for name in stack.frames]
    named = sum(seconds for name, seconds in frames if "::" in name or name.startswith("stub "))
    unnamed = sum(seconds for name, seconds in frames if name == UNNAMED)
    return 100 * named / (named + unnamed)


def assert_refused(session, pid, reason, **options):
    done = session.command("attach", "--enable-maps", pid, check=False, **options)
    assert done.returncode == 1
    assert reason in done.stderr
    assert not session.status()["recordings"]
    wait_until(lambda: not keepers(), "nothing is left behind")
    assert not is_on(pid)


@every_version
def test_split_is_named_after_exit(session, start, version):
    process = start(version=version, DOTNET_TieredCompilation="0")
    done = record(session, process, 2)
    assert re.search(rf"\.NET {version[6:]}\.0\.\d+; names from jitdump", done.stdout)
    assert "warning" not in done.stderr
    assert "/memfd:doublemapper" in Path(f"/proc/{process.pid}/maps").read_text()
    assert_undone(process.pid)
    finish(process)

    stacks = session.folded()
    assert_split(stacks, BURNS)
    assert complete_percent(session.report()) >= 99
    assert named_percent(stacks) >= 99.5
    for name in BURNS:
        assert stacks.having(name).share(lambda s, n=name: s.has_chain(*CALLERS, n)) >= 99


@every_version
def test_osr_code_keeps_its_caller(session, start, version):
    process = start(version=version, DOTNET_TC_CallCountThreshold="ffff")
    record(session, process, 0.3)  # after which the collector has rules that are out of date
    record(session, process, 1)
    stacks = session.folded()
    for name in BURNS:
        assert stacks.having(name).share(lambda s, n=name: s.has_chain(*CALLERS, n)) >= 99
    assert stacks.share(lambda stack: stack.frames.count(BURNS[0]) > 1) == 0
    row = row_named(session.report(), "Split::Burn50(uint64)")
    assert row["tiers"]["optimized"] > 0.9 * row["total_ns"]


@pytest.mark.parametrize(
    ("tier", "variables"),
    [("baseline", {"DOTNET_JITMinOpts": "1"}),
     ("optimized", {"DOTNET_TieredCompilation": "0", "DOTNET_EnableWriteXorExecute": "0"})],
    ids=["baseline", "optimized-without-w^x"],
)  # fmt: skip
def test_tier(session, start, tier, variables):
    record(session, start(**variables), 0.5)
    row = row_named(session.report(), "Split::Burn50(uint64)")
    assert row["script"] == "Split"
    assert row["total_tiers"] == {tier: row["total_ns"]}


@every_version
def test_all_threads_and_precompiled_methods(session, start, version):
    process = start("churn", version=version, DOTNET_TieredCompilation="0")
    record(session, process, 1)
    stacks = session.folded()
    assert complete_percent(session.report()) >= 99
    assert named_percent(stacks) >= 95  # stubs that are older than the map are never listed
    churning = stacks.having("Split::Churn() (Split)")
    assert churning.share(lambda s: any("System.Linq.Enumerable::Sum" in f for f in s.frames)) > 5
    rows = session.report()["rows"]
    # With tiers off, only precompiled code is less than optimized.
    assert any("baseline" in row["tiers"] for row in rows if row.get("script") == "System.Linq")


def test_compiler_whose_dump_tears(session, start):
    """The C# compiler, while it warms up, has .NET 10 allocate many blocks of stubs."""
    body = "public int M(int[] a) => a.Where(x => x > 1).Select(x => x.ToString()).Count();"
    source = session.work / "many.cs"
    source.write_text("using System.Linq;" + "".join(f"class C{i}{{{body}}}" for i in range(20000)))
    process = session.spawn(*compiler("many.dll", "-t:library", source))
    let_run(process, 0.3)
    session.command("attach", "--enable-maps", "-d", 5, process.pid)
    assert not files_of(process.pid)
    assert complete_percent(session.report()) >= 99
    assert named_percent(session.folded()) >= 99


def test_plain_attach_names_the_flag_and_its_cost(session, start):
    process = start()
    for _ in range(2):
        done = session.command("attach", "-d", 0.2, process.pid)
        assert "ELF symbols only" in done.stdout
        assert re.search(r"--enable-maps.*microseconds", done.stderr)
        assert not files_of(process.pid)
        session.command("attach", "--enable-maps", "-d", 0.2, process.pid)


def test_container(session, start):
    """It is pid 1, under a root of its own, with a TMPDIR that the host lacks."""
    script = """
        mount -t tmpfs root "$0" && cd "$0" && mkdir -p proc tmp sockets && mount -t proc proc proc
        for path in /dev /lib /lib64 /usr "$RUNTIME" "$(dirname "$2")"; do
            mkdir -p ".$path" && mount --bind "$path" ".$path" || exit
        done
        TMPDIR=/sockets exec chroot . "$@"
    """
    variables = {"DOTNET_TieredCompilation": "0", "RUNTIME": str(home("dotnet10").parents[1])}
    process = start(prefix=[*UNSHARE, "sh", "-c", script, session.work], **variables)
    (pid,) = children_of(process.pid)
    assert "jitdump, perf map" in record(session, process, 3, pid).stdout
    assert not is_on(pid)
    assert not list(Path(f"/proc/{pid}/root/tmp").glob("*-1.*"))
    finish(process)
    assert_split(session.folded(), BURNS)


def test_user_needs_no_root_for_their_own(session, start):
    if not all(folder.stat().st_mode & 1 for folder in home("dotnet10").parents):
        pytest.skip("other users cannot reach the runtime")
    process = start(uid=USER)
    assert_refused(session, process.pid, "not yours", uid=USER + 1)
    record(session, process, 0.3, uid=USER)
    assert_undone(process.pid)
    assert BURNS[0] in session.folded(uid=USER).names


@pytest.mark.parametrize("end", ["time", "interrupt", "kill", "daemon", "keeper", "exit"])
def test_undone_however_it_ends(session, start, end):
    process = start()
    argv = [harness.program("jitprof-attach"), "--enable-maps", "-d", 1 if end == "time" else 600]
    with subprocess.Popen(
        harness.strings([*argv, process.pid]),
        env=session.environment,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as attach:
        assert b"jitdump" in attach.stdout.readline()
        assert end == "time" or is_on(process.pid)
        if end in ("interrupt", "kill"):
            os.killpg(attach.pid, signal.SIGINT if end == "interrupt" else signal.SIGKILL)
        elif end == "daemon":
            session.kill()
        elif end == "keeper":
            os.kill(children_of(attach.pid)[0], signal.SIGTERM)
            wait_until(lambda: not files_of(process.pid), "the map is off")
            attach.terminate()
        elif end == "exit":
            finish(process)
    if end in ("time", "interrupt", "exit"):
        assert attach.returncode == 0
        assert not files_of(process.pid), "it returned before the map was off"
    if end != "exit":
        assert_undone(process.pid)


def test_attaching_again_enables_nothing_twice(session, start):
    process = start(version="dotnet9")
    session.command("attach", "--enable-maps", process.pid, process.pid)
    done = record(session, process, 0.3)
    assert "on already" in done.stderr
    assert_undone(process.pid)
    assert named_percent(session.folded()) >= 99


def test_map_of_the_environment_stays_on(session, start):
    process = start(DOTNET_PerfMapEnabled="3")
    assert "on already" in record(session, process, 0.3).stderr
    assert is_on(process.pid)
    assert files_of(process.pid) == [f"perf-{process.pid}.map"]
    assert BURNS[0] in session.folded().names


def test_names_end_with_the_map(session, start):
    process = start()
    record(session, process, 0.3)
    session.command("attach", "-d", 0.3, process.pid)
    assert not [name for name in session.folded().names if name.startswith("Split::")]


def test_other_processes_are_recorded_as_ever(session, start):
    other = session.spawn("sleep", 600)
    done = session.command("attach", "--enable-maps", other.pid)
    assert "does not run .NET" in done.stderr
    assert session.status()["recordings"]
    wait_until(lambda: not keepers(), "nothing is left behind")


def test_refuses_version_that_can_deadlock(session, start):
    process = start(version="dotnet")
    assert_refused(session, process.pid, ".NET 10.0.0 can deadlock")
    finish(process)


def test_refuses_while_starting(session, start):
    process = start(version="dotnet8", ready=False, DOTNET_DefaultDiagnosticPortSuspend="1")
    assert b"paus" in process.stdout.readline()
    assert_refused(session, process.pid, "still starting")
    assert process.poll() is None


def test_refuses_stopped_process_and_undoes_the_others(session, start):
    running, stopped = start(), start()
    stopped.send_signal(signal.SIGSTOP)
    done = session.command("attach", "--enable-maps", running.pid, stopped.pid, check=False)
    assert (done.returncode, "does not answer" in done.stderr) == (1, True)
    stopped.send_signal(signal.SIGCONT)
    for process in running, stopped:
        assert_undone(process.pid)
        finish(process)


def test_sends_nothing_to_another_listener(session, start):
    process = start(DOTNET_EnableDiagnostics="0")
    with socket.socket(socket.AF_UNIX) as impostor:
        impostor.bind(str(session.work / f"dotnet-diagnostic-{process.pid}-1-socket"))
        impostor.listen()
        assert_refused(session, process.pid, "no diagnostics socket")
        with impostor.accept()[0] as connection:
            assert connection.recv(1) == b""


def test_refuses_where_the_dump_cannot_be_written(session, start):
    process = start(DOTNET_PerfMapJitDumpPath=str(session.work / "dumps"))
    assert_refused(session, process.pid, "cannot write")

    precious = session.work / "precious"
    precious.write_text("kept")
    (session.work / "dumps").mkdir()
    (session.work / "dumps" / f"jit-{process.pid}.dump").symlink_to(precious)
    assert_refused(session, process.pid, "not its own file")
    assert precious.read_text() == "kept"

    # As another container's runtime would, with the same pid and the same folder.
    dump = session.work / "dumps" / f"jit-{process.pid}.dump"
    dump.unlink()
    with dump.open("w") as theirs:
        print("kept", end="", file=theirs, flush=True)
        assert_refused(session, process.pid, "another process is writing")
    assert dump.read_text() == "kept"


@pytest.mark.parametrize(("version", "cycles", "leak"), [("dotnet8", 20, 1), ("dotnet10", 200, 0)])
def test_cycles_leave_it_unharmed(session, start, version, cycles, leak):
    process = start("churn", version=version)
    let_run(process, 0.3)
    before = len(descriptors(process.pid))
    for _ in range(cycles):
        done = session.command("attach", "--enable-maps", "-d", 0.001, process.pid)
        assert "is on until" in done.stderr
    record(session, process, 0.3)
    assert_undone(process.pid)
    assert len(descriptors(process.pid)) <= before + (cycles + 1) * leak + 10
    finish(process)
    assert BURNS[0] in session.folded().names
    assert not session.status()["events"].get("sources_failed")
