"""HotSpot, read from outside: no JVM here has a flag that is meant for a profiler."""

import collections
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import harness
import pytest
from answers import assert_split, complete_percent, row_named
from conftest import required
from container import UNSHARE
from harness import WORKLOAD_SOURCES, strings, wait_until
from java_sources import write_source_tree

SOURCES = WORKLOAD_SOURCES / "java"
SPLIT = ("Scenes.burn50()", "Scenes.burn30(int)", "Scenes.burn30(String[])")
SPIN = "Scenes.spin(long)"
PLAY = "Scenes.play(String)"
G1, ZGC = "-XX:+UseG1GC", "-XX:+UseZGC"


def jdk(version):
    if version == 17:
        return Path("/usr/lib/jvm/java-17-openjdk-amd64")
    return required(harness.runtime, f"jdk{version}", "java").resolve().parents[1]


@pytest.fixture(params=[17, 21, 25], ids="jdk{}".format)
def home(request):
    return jdk(request.param)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    out = tmp_path_factory.mktemp("classes")
    subprocess.run([jdk(17) / "bin/javac", "-d", out, *SOURCES.glob("*.java")], check=True)
    return out


def compiler_commands(command, *methods):
    return ["-XX:CompileCommand=quiet", *(f"-XX:CompileCommand={command},{m}" for m in methods)]


def line_of(text):
    lines = (SOURCES / "Scenes.java").read_text().splitlines()
    return next(number for number, line in enumerate(lines, start=1) if line.endswith(text))


def start(session, *argv):
    process = session.spawn(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "ready\n"
    return process


def finish(process):
    output, _ = process.communicate(timeout=5 * harness.PATIENCE)
    assert process.returncode == 0
    return output


def let_work(pid, seconds):
    def used():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) / 100

    goal = used() + seconds
    wait_until(lambda: used() >= goal, "the JVM has run")


def short_names(stacks):
    """Without the place that follows a Java method's name."""
    cut = re.compile(r"(?<=\)) \(.*\)$")
    return type(stacks)(
        type(s)(s.process, tuple(cut.sub("", frame) for frame in s.frames), s.seconds)
        for s in stacks
    )


@pytest.fixture
def play(session, home, classes):
    """Attaches to a scene that is under way, and gives its stacks after the JVM has gone."""

    def run(scene, *flags, seconds=1):
        session.start("--frequency", 0)
        java = [home / "bin/java", *flags, "-cp", classes]
        process = start(session, *java, "Scenes", scene, harness.workload("libscenes-jni.so"))
        assert "PreserveFramePointer" not in session.command("attach", process.pid).stderr
        # The first samples come before the layout is checked, so a second recording is measured.
        wait_until(lambda: any("Scenes" in name for name in session.folded().names), "it is named")
        session.command("attach", process.pid)
        let_work(process.pid, seconds)
        session.command("ctl", "detach", process.pid)
        session.report()
        finish(process)
        return short_names(session.folded())

    return run


def assert_chain(stacks, *chain, percent=99):
    found = stacks.having(chain[-1])
    assert found.seconds, stacks
    wrong = found.where(lambda s: "[truncated" in s.frames[0] or not s.has_chain(*chain))
    assert wrong.seconds <= found.seconds * (100 - percent) / 100, wrong


def line_shares(session, name):
    rows = [row for row in session.report("--by", "line")["rows"] if row["name"] == name]
    total = sum(row["total_ns"] for row in rows)
    return {row["source_line"]: row["total_ns"] / total for row in rows}


@pytest.mark.parametrize("collector", [G1, ZGC], ids=["g1", "zgc"])
def test_split(session, play, collector):
    stacks = play("split", collector, seconds=3.5)
    assert_split(stacks, SPLIT)
    assert_chain(stacks, PLAY, "Scenes.split()", SPLIT[0])
    row = row_named(session.report(), SPLIT[0])
    assert (row["script"], row["line"]) == ("Scenes.java", line_of("burn(ROUND_NS / 2);"))


@pytest.mark.parametrize(
    ("tier", "flag"),
    [
        ("interpreted", "-Xint"),
        ("baseline", "-XX:TieredStopAtLevel=1"),
        ("optimized", "-XX:-TieredCompilation"),
    ],
    ids=["interpreter", "c1", "c2"],
)
def test_tier_and_lines(session, play, tier, flag):
    assert_chain(play("split", G1, "-Xbatch", flag, seconds=0.5), "Scenes.burn(long)", SPIN)
    row = row_named(session.report(), SPIN)
    assert row["tiers"][tier] > 0.9 * row["self_ns"]
    # In compiled code, what follows the loop's safepoint has the line of the next one.
    wanted = 0.95 if tier == "interpreted" else 0.5
    assert line_shares(session, SPIN)[line_of("line: spin")] > wanted
    assert line_shares(session, "Scenes.burn(long)")[line_of("line: burn")] > 0.95


def test_inlined_split(session, play):
    flags = ("-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=1000")
    inline = compiler_commands("inline", "Scenes::part*", "Scenes::work")
    stacks = play("inlined", G1, *flags, *inline, seconds=6)
    parts = [f"Scenes.part{share}(long)" for share in (50, 30, 20)]
    assert_split(stacks, parts)
    assert_chain(stacks, "Scenes.inlined()", parts[0])
    assert line_shares(session, "Scenes.inlined()")[line_of("line: inlined")] > 0.95
    counters = session.status()
    assert counters["frames"]["inlined"] > counters["stored"]


@pytest.mark.parametrize(
    "flags",
    [
        [G1],
        [ZGC, "-Xmx64m"],
        [G1, "-XX:TieredStopAtLevel=3"],
        [G1, *compiler_commands("exclude", "Scenes::inner")],
        [G1, "-XX:+PreserveFramePointer"],
    ],
    ids=["g1", "zgc", "c1", "mixed", "frame-pointers"],
)
def test_prologues_stubs_and_adapters_keep_their_callers(play, flags):
    stacks = play("calls", *flags, *compiler_commands("dontinline", "Scenes::*"))
    chain = (PLAY, "Scenes.calls()", "Scenes.outer(int)", "Scenes.inner(int)")
    working = stacks.where(lambda s: any("Scenes" in f or "stub" in f for f in s.frames))
    assert working.share(lambda s: s.has_chain(*chain[:2])) >= 99, working.where(
        lambda s: not s.has_chain(*chain[:2])
    )
    assert_chain(stacks, *chain)
    called = stacks.where(lambda s: any("$$Lambda" in f and ".touch(" in f for f in s.frames))
    assert called.share(lambda s: s.has_chain(*chain)) >= 99, called
    assert any("arraycopy" in name for name in stacks.names)
    assert not [name for name in stacks.names if "Lambda" in name and "0x" in name]


@pytest.mark.parametrize("flag", ["-Xint", "-Xbatch"], ids=["interpreted", "compiled"])
def test_jni_in_both_directions(play, flag):
    stacks = play("jni", flag)
    assert_chain(stacks, PLAY, "Scenes.jni()", "Scenes.down(int)", "Java_Scenes_down")
    assert_chain(stacks, "call_stub", "Scenes.up()")
    back = stacks.having("Scenes.up()")
    assert back.share(lambda s: s.has("Scenes.down(int)", "Java_Scenes_down", "call_stub")) > 99


@pytest.mark.parametrize("home", [21, 25], indirect=True, ids="jdk{}".format)
@pytest.mark.parametrize("flag", [G1, ZGC, "-Xint"])
def test_virtual_threads(play, flag):
    stacks = play("virtual", flag)
    assert_chain(stacks, "Scenes.resumed(int)", SPIN)
    carrier = "java.util.concurrent.ForkJoinWorkerThread.run()"
    mounted = stacks.having(SPIN)
    assert mounted.share(lambda s: s.has(carrier, "jdk.internal.vm.Continuation.run()")) >= 99


@pytest.mark.parametrize("collector", [G1, ZGC], ids=["g1", "zgc"])
def test_unloaded_classes_keep_their_own_names(session, play, collector):
    log = session.work / "unloaded"
    stacks = play("unloading", collector, f"-Xlog:class+unload:file={log}", seconds=2)
    assert log.read_text().count("Scenes$Plugin") >= 4
    for own, other in ("BC", "CB"):
        under = stacks.having(f"Scenes.with{own}()", SPIN)
        assert under.share(lambda s, x=own: s.has(f"Scenes$Plugin{x}.applyAsLong(long)")) >= 99
        assert not under.having(f"Scenes$Plugin{other}.applyAsLong(long)").seconds


def test_a_frame_that_awaits_deoptimization(session, play):
    keep = compiler_commands("dontinline", "Scenes::victim", "Scenes::invalidate")
    stacks = play("deoptimized", "-Xbatch", *keep, seconds=0.5)
    victim = "Scenes.victim(boolean)"
    assert_chain(stacks, "Scenes.deoptimized()", victim, "Scenes.invalidate(boolean)")
    row = row_named(session.report(), victim)
    assert row["total_tiers"]["optimized"] == row["total_ns"]
    assert line_shares(session, victim) == {line_of("line: victim"): 1}


def test_container(daemon, home, classes):
    inside = 'mount -t tmpfs tmp /run && cp -r "$1" /run/app && exec "$0" -cp /run/app Scenes split'
    process = start(
        daemon, *UNSHARE, "--mount-proc", "sh", "-c", inside, home / "bin/java", classes
    )
    (pid,) = harness.children_of(process.pid)
    let_work(pid, 1)
    finish(process)
    assert_chain(short_names(daemon.folded("--pid", pid)), PLAY, "Scenes.split()", SPLIT[0])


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


def compile_tree(session, home, classes, *flags):
    session.start("--frequency", 0)
    java = [home / "bin/java", G1, *flags, "-cp", classes]
    process = start(session, *java, "Compile", "-d", "out", *write_source_tree(session.work))
    session.command("attach", process.pid)
    finish(process)


def test_javac(session, home, classes):
    compile_tree(session, home, classes)
    report = session.report()
    print(report["samples"], complete_percent(report), report["named_frames"] / report["frames"])
    assert complete_percent(report) >= 99, session.status()
    assert report["named_frames"] >= 0.995 * report["frames"], session.status()
    tiers = {row["name"] for row in session.report("--by", "tier")["rows"]}
    assert tiers >= {"interpreted", "baseline", "optimized", "stub", "native"}
    # Compiler threads call this stub, over stacks that are littered with addresses of code.
    flushing = session.folded().having("flush_icache_stub")
    assert not flushing.where(lambda stack: "[truncated" in stack.frames[0]).seconds
    main = short_names(session.folded()).where(lambda s: any("tools.javac" in f for f in s.frames))
    assert main.share(lambda stack: stack.has("JavaMain", "Compile.main(String[])")) >= 99


def flight_recorder_stacks(home, recording):
    command = [home / "bin/jfr", "print", "--json", "--stack-depth", 2048, recording]
    for event in json.loads(subprocess.check_output(strings(command)))["recording"]["events"]:
        if event["type"] == "jdk.ExecutionSample":
            methods = [frame["method"] for frame in event["values"]["stackTrace"]["frames"]]
            yield {f"{m['type']['name'].replace('/', '.')}.{m['name']}" for m in methods}


def test_javac_agrees_with_the_flight_recorder(session, classes):
    """It samples only Java code, by wall time, and a few hundred times: hence the margin."""
    home, recording = jdk(25), session.work / "flight.jfr"
    options = f"filename={recording},settings=none,+jdk.ExecutionSample#enabled=true"
    compile_tree(
        session,
        home,
        classes,
        f"-XX:StartFlightRecording:{options},+jdk.ExecutionSample#period=20ms",
        "-XX:FlightRecorderOptions:stackdepth=512",
        "-Xlog:jfr+startup=off",
    )
    theirs = [s for s in flight_recorder_stacks(home, recording) if "Compile.main" in s]
    ours = short_names(session.folded()).having("Compile.main(String[])")
    ours = ours.where(lambda stack: stack.frames[-1].endswith(")") or "stub" in stack.frames[-1])
    counts = collections.Counter(name for stack in theirs for name in stack)
    # Those that every stack has would agree trivially.
    top = [(name, n) for name, n in counts.most_common() if n < 0.9 * len(theirs)][:20]
    for name, count in top:
        share = ours.share(lambda s, n=f"{name}(": any(f.startswith(n) for f in s.frames))
        print(f"{share:.1f} {100 * count / len(theirs):.1f} {name} of {len(theirs)}")
        assert share == pytest.approx(100 * count / len(theirs), abs=15), name
