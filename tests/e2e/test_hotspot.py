"""HotSpot, read from outside: no JVM here has a flag that is meant for a profiler."""

import functools
import shutil
import subprocess
import time
from pathlib import Path

import harness
import pytest
from answers import UNNAMED, assert_split, line_of, row_named
from conftest import module_session
from container import UNSHARE
from harness import strings, wait_until
from java import (
    Scene,
    build_classes,
    compiler_commands,
    finish,
    jdk,
    record_show,
    short_names,
    start,
)

SCENES = "java/Scenes.java"
SPLIT = ("Scenes.burn50()", "Scenes.burn30(int)", "Scenes.burn30(String[])")
SPIN = "Scenes.spin(long)"
PLAY = "Show.play(Method, long)"
G1, ZGC = "-XX:+UseG1GC", "-XX:+UseZGC"

SPLITTING = Scene("Scenes.split", 400, warm_up=1)
LINES = [Scene("Scenes.first", 100, 100, "Scenes.both"), Scene("Scenes.second", 100)]
CALLS = Scene("Scenes.calls", 200, warm_up=100)
JNI = [Scene("Scenes.jni", 100, warm_up=50), Scene("Scenes.opaque", 60)]
VIRTUAL = [Scene("Virtual.resumed", 150, warm_up=250), Scene("Virtual.collected", 100)]
UNLOADING, REDEFINING = Scene("Replaced.unloading", 120), Scene("Replaced.redefining", 120)
APART = compiler_commands(
    "dontinline",
    *(f"Scenes::{name}" for name in ("outer", "inner", "lambda*", "copy", "loops", "spin")),
    *(f"Deoptimized::{name}" for name in ("victim", "invalidate", "trap")),
    "Flapping::*",
    "Virtual::*",
)
# Each runs once on each JDK that a test asks for: its flags, and its scenes.
SHOWS = {
    "g1": (
        [G1, *compiler_commands("exclude", "Flapping::excluded")],
        [SPLITTING, CALLS, *JNI, *VIRTUAL, UNLOADING, Scene("Flapping.flapping", 0)],
    ),
    "zgc": ([ZGC], [SPLITTING, CALLS, *VIRTUAL, UNLOADING]),
    "interpreter": ([G1, "-Xint"], [*LINES, *JNI, *VIRTUAL, REDEFINING]),
    "c1": (
        [G1, "-XX:TieredStopAtLevel=3"],
        [*LINES, CALLS, Scene("Huge.huge", 30)],
    ),
    "c2": (
        [
            *(G1, "-XX:-TieredCompilation", "-XX:CompileThreshold=1000"),
            "-XX:-OmitStackTraceInFastThrow",
            *compiler_commands("inline", "Scenes::part*", "Scenes::work"),
            *compiler_commands("exclude", "Scenes::inner"),
        ],
        [
            *LINES,
            CALLS,
            Scene("Scenes.inlined", 1800, warm_up=150),
            Scene("Deoptimized.awaiting", 0, 1, "Deoptimized.preparing"),
            Scene("Deoptimized.trapping", 200, warm_up=300),
        ],
    ),
    "compiled-patient": (
        [G1, "-Xcomp", "-XX:TieredStopAtLevel=1", *compiler_commands("compileonly", "Pa*::*")],
        [REDEFINING],
    ),
    "frame-pointers": ([G1, "-XX:+PreserveFramePointer"], [CALLS, *VIRTUAL]),
    "generational-zgc": ([ZGC, "-XX:+ZGenerational"], VIRTUAL),
}

on_each_jdk = pytest.mark.parametrize("version", [17, 21, 25])


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return build_classes(tmp_path_factory.mktemp("classes"))


stage = module_session(0)


@pytest.fixture(scope="module")
def show(stage, classes):
    @functools.cache
    def record(version, name):
        flags, scenes = SHOWS[name]
        java = [jdk(version) / "bin/java", "-Xbatch", "-Xmx64m", *APART, *flags, "-cp", classes]
        if REDEFINING in scenes:
            java.append(f"-javaagent:{classes}/agent.jar")
        if UNLOADING in scenes:
            java.append(f"-Xlog:class+unload:file={version}-{name}.unloaded")
        return record_show(stage, java, [s for s in scenes if version > 17 or s not in VIRTUAL])

    return record


def let_work(pid, seconds):
    def used():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) / 100

    goal = used() + seconds
    wait_until(lambda: used() >= goal, "the JVM has run")


def is_cut(stack):
    return "[truncated" in stack.frames[0]


def assert_chain(stacks, *chain, percent=99):
    found = stacks.having(chain[-1])
    assert found.seconds, stacks
    wrong = found.where(lambda s: is_cut(s) or not s.has_chain(*chain))
    assert wrong.seconds <= found.seconds * (100 - percent) / 100, wrong


@on_each_jdk
@pytest.mark.parametrize("name", ["g1", "zgc"])
def test_split(show, version, name):
    played = show(version, name)["Scenes.split"]
    assert_split(played.stacks(), SPLIT)
    assert_chain(played.stacks(), "Scenes.split()", SPLIT[0], percent=100)
    row = row_named(played.report(), SPLIT[0])
    assert (row["script"], row["line"]) == ("Scenes.java", line_of(SCENES, "burn(ROUND_NS / 2);"))
    assert played.line_shares("Scenes.burn(long)")[line_of(SCENES, "line: burn")] > 0.99


@on_each_jdk
@pytest.mark.parametrize(
    ("name", "tier"), [("interpreter", "interpreted"), ("c1", "baseline"), ("c2", "optimized")]
)
def test_tier_and_lines(show, version, name, tier):
    loops = "Scenes.loops(long, int, int)"
    for loop in ("first", "second"):
        played = show(version, name)[f"Scenes.{loop}"]
        assert_chain(played.stacks(), f"Scenes.{loop}()", loops)
        row = row_named(played.report(), loops)
        assert row["tiers"][tier] > 0.99 * row["self_ns"]
        assert played.line_shares(loops)[line_of(SCENES, f"line: {loop}")] > 0.98


@on_each_jdk
def test_inlined_split(show, version):
    played = show(version, "c2")["Scenes.inlined"]
    parts = [f"Scenes.part{share}(long)" for share in (50, 30, 20)]
    assert_split(played.stacks(), parts)
    assert_chain(played.stacks(), "Scenes.inlined()", parts[0])
    assert played.line_shares("Scenes.inlined()")[line_of(SCENES, "line: inlined")] > 0.95
    assert played.session.status()["frames"]["inlined"]


@pytest.mark.parametrize(
    ("version", "name"),
    [*((v, n) for v in (17, 21, 25) for n in ("g1", "zgc", "c1", "c2")), (25, "frame-pointers")],
)
def test_prologues_stubs_and_adapters_keep_their_callers(show, version, name):
    stacks = show(version, name)["Scenes.calls"].stacks()
    chain = ("Scenes.calls()", "Scenes.outer(int)", "Scenes.inner(int)")
    playing = stacks.where(lambda s: not s.has("java.util.Scanner.next()"))
    working = playing.where(
        lambda s: any("Scenes" in f or ("stub" in f and "icache" not in f) for f in s.frames)
    )
    assert working.share(lambda s: s.has(PLAY)) >= 99, working.where(lambda s: not s.has(PLAY))
    assert_chain(stacks, *chain)
    called = stacks.where(lambda s: any("$$Lambda" in f and ".touch(" in f for f in s.frames))
    astray = called.where(lambda s: not s.has_chain(*chain))
    assert astray.seconds < 0.01 * called.seconds, astray
    assert any("arraycopy" in name for name in stacks.names)
    assert not [name for name in stacks.names if "Lambda" in name and "0x" in name]


@on_each_jdk
@pytest.mark.parametrize("name", ["interpreter", "g1"])
def test_jni_in_both_directions(show, version, name):
    stacks = show(version, name)["Scenes.jni"].stacks()
    assert_chain(stacks, "Scenes.jni()", "Scenes.down(int)", "Java_Scenes_down")
    assert_chain(stacks, "call_stub", "Scenes.up()")
    back = stacks.having("Scenes.up()")
    assert back.share(lambda s: s.has("Scenes.down(int)", "Java_Scenes_down", "call_stub")) > 99


@on_each_jdk
@pytest.mark.parametrize("name", ["interpreter", "g1"])
def test_anchors_lead_past_native_code_that_cannot_be_unwound(show, version, name):
    stacks = show(version, name)["Scenes.opaque"].stacks()
    chain = ("Scenes.opaque()", "Scenes.blind(int)", "Java_Scenes_blind")
    for part in (stacks.where(lambda s: s.frames[-1] == chain[-1]), stacks.having("Scenes.up()")):
        assert part.share(lambda s: is_cut(s) and s.has(PLAY) and s.has_chain(*chain)) > 95, part


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *((v, n) for v in (21, 25) for n in ("g1", "zgc", "interpreter")),
        (21, "generational-zgc"),
        (25, "frame-pointers"),
    ],
)
@pytest.mark.parametrize("scene", ["resumed", "collected"])
def test_virtual_threads_have_the_frames_that_are_in_the_heap(show, version, name, scene):
    high, low = "Virtual.high(int, boolean)", "Virtual.low(int, boolean)"
    middle = "Virtual.middle(int, boolean, long, long, long, long, long)"
    chain = ("Virtual.lambda$run$0(boolean)", *[high] * 50, *[middle] * 50, *[low] * 50)
    entry = [f"jdk.internal.vm.Continuation.{m}" for m in ("run()", "enter(Continuation, boolean)")]

    def is_right(stack):
        carrier = "java.util.concurrent.ForkJoinWorkerThread.run()"
        return stack.has(carrier, *entry, chain[0]) and stack.has_chain(*chain, "Virtual.work(int)")

    working = show(version, name)[f"Virtual.{scene}"].stacks().having("Virtual.work(int)")
    wrong = working.where(lambda s: not (is_cut(s) or s.has(UNNAMED) or is_right(s)))
    assert not wrong.seconds, wrong
    # The pointer to a chunk that ZGC has just moved is of no use until it is mended.
    if scene == "resumed" or "zgc" not in name:
        assert_chain(
            working, *chain, "Virtual.work(int)", SPIN, percent=95 if "zgc" in name else 99
        )


@on_each_jdk
@pytest.mark.parametrize("name", ["g1", "zgc"])
def test_unloaded_classes_keep_their_own_names(stage, show, version, name):
    stacks = show(version, name)["Replaced.unloading"].stacks()
    assert (stage.work / f"{version}-{name}.unloaded").read_text().count("Plugin") >= 2
    for own, other in ("BC", "CB"):
        under = stacks.having(f"Replaced.with{own}()", SPIN)
        assert under.having(f"Plugin{own}.run()").seconds
        assert not under.having(f"Plugin{other}.run()").seconds


@on_each_jdk
@pytest.mark.parametrize(
    ("name", "tier"), [("interpreter", "interpreted"), ("compiled-patient", "baseline")]
)
def test_redefined_methods_keep_their_own_names_and_lines(show, version, name, tier):
    played = show(version, name)["Replaced.redefining"]
    for caller, own, other in (("A", "left", "right"), ("B", "right", "left")):
        under = played.stacks().having(f"Replaced.as{caller}()", SPIN)
        assert under.having("PatientA.run()", f"PatientA.{own}()").seconds, under
        assert not under.having(f"PatientA.{other}()").seconds
        focus = ("--focus", f"Replaced.as{caller}", "--by", "line")
        lines = {(r["name"], r["source_line"]) for r in played.report(*focus)["rows"]}
        assert (f"PatientA.{own}()", line_of("java/Replaced.java", f"line: {own}")) in lines
        wrong = line_of("java/Replaced.java", f"line: run {'B' if caller == 'A' else 'A'}")
        assert ("PatientA.run()", wrong) not in lines
        assert row_named(played.report(), f"PatientA.{own}()")["total_tiers"][tier]


@on_each_jdk
def test_a_frame_that_awaits_deoptimization(show, version):
    played = show(version, "c2")["Deoptimized.awaiting"]
    victim = "Deoptimized.victim(boolean)"
    assert_chain(
        played.stacks(), "Deoptimized.awaiting()", victim, "Deoptimized.invalidate(boolean)"
    )
    row = row_named(played.report(), victim)
    assert row["total_tiers"]["optimized"] > 0.98 * row["total_ns"]
    assert played.line_shares(victim)[line_of("java/Deoptimized.java", "line: victim")] > 0.98


@on_each_jdk
def test_frames_that_are_being_unpacked_have_no_wrong_name(show, version):
    stacks = show(version, "c2")["Deoptimized.trapping"].stacks()
    unpacking = stacks.where(lambda s: any("Deoptimization::unpack_frames" in f for f in s.frames))
    assert unpacking.seconds, stacks
    assert not unpacking.where(lambda s: not s.has(PLAY, "Deoptimized.trapping()")).seconds
    for stack in unpacking:
        callees = stack.frames[stack.frames.index("Deoptimized.trapping()") + 1 :]
        assert callees[0] in ("Deoptimized.trap(int)", "Interpreter"), stack
        assert callees[1] in ("Deoptimized.divide(int)", "Interpreter", "UncommonTrapBlob"), stack


@on_each_jdk
def test_a_deoptimization_loop_tops_the_tiers(show, version):
    report = show(version, "g1")["Flapping.flapping"].report("--tiers", "--threshold", 0)
    rows = {row["name"]: row for row in report["rows"]}
    top = report["rows"][0]
    assert (top["name"], top["finding"]) == ("Flapping.fickle(long, int)", "deoptimization_loop")
    assert top["remarks"][0]["reason"] == "unstable_if"
    assert 10 <= top["remarks"][0]["count"] <= 12
    assert rows["Flapping.steady(long)"]["finding"] == "none"
    assert (
        rows["Flapping.entered(long)"]["osr_ns"] > 0.8 * rows["Flapping.entered(long)"]["self_ns"]
    )
    assert "not_optimizable" in {r["kind"] for r in rows["Flapping.excluded(long)"]["remarks"]}


@on_each_jdk
def test_a_huge_method_says_why_it_is_interpreted(show, version):
    row = row_named(show(version, "c1")["Huge.huge"].report("--tiers"), "Huge.huge()")
    assert [remark["reason"] for remark in row["remarks"]] == ["over 8000 bytes of bytecode"]


def test_container(daemon, classes):
    home = jdk(25)
    inside = 'mount -t tmpfs tmp /run && cp -r "$1" /run/app && exec "$0" -cp /run/app Scenes split'
    process = start(
        daemon, *UNSHARE, "--mount-proc", "sh", "-c", inside, home / "bin/java", classes
    )
    (pid,) = harness.children_of(process.pid)
    let_work(pid, 0.5)
    finish(process)
    assert_chain(
        short_names(daemon.folded("--pid", pid)), "Scenes.play(String)", "Scenes.split()", SPLIT[0]
    )


def test_unknown_build_is_refused(session, classes):
    home = session.work / "jdk"
    subprocess.run(["cp", "-rs", jdk(17), home], check=True)
    for path in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        (home / path).unlink()
        shutil.copy(jdk(17) / path, home / path)
    library = home / "lib/server/libjvm.so"
    library.write_bytes(library.read_bytes().replace(b"_orig_pc_offset\0", b"_orig_pc_renamd\0"))

    session.start("--frequency", 0)
    java = [home / "bin/java", "-XX:+PreserveFramePointer", "-XX:-Inline", "-cp", classes]
    process = start(session, *java, "Scenes", "split")
    said = session.command("attach", process.pid).stderr
    assert "cannot be read from outside: its structures are not those of its version" in said
    let_work(process.pid, 0.3)
    assert not [name for name in session.folded().names if "Scenes" in name]

    subprocess.run(strings([jdk(17) / "bin/jcmd", process.pid, "Compiler.perfmap"]), check=True)
    wait_until(lambda: any("Scenes.spin" in n for n in session.folded().names), "the map is read")


def test_attaching_200_times_does_no_harm(session, classes):
    session.start("--frequency", 0)
    java = [jdk(21) / "bin/java", G1, "-cp", classes, "Scenes", "checked"]
    expected = finish(start(session, *java))
    process = start(session, *java)
    for _ in range(200):
        session.command("attach", process.pid)
        time.sleep(0.002)
        session.command("ctl", "detach", process.pid)
    assert short_names(session.folded()).having("Scenes.checked()").seconds
    assert finish(process) == expected
