"""javac compiles its own sources, watched by jitprof and by async-profiler at once."""

import collections
import math
import re
import zipfile

import harness
import pytest
from answers import complete_percent
from conftest import required
from java import build_classes, finish, jdk, short_names, start
from stacks import Stack, Stacks

# No multiple of jitprof's period, so that neither keeps meeting the other's work.
THEIR_PERIOD = 0.0013
MAIN = "Compile.main"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    home = jdk(21)
    profiler = required(harness.runtime, "async-profiler", "async-profiler.jar")
    classes = build_classes(tmp_path_factory.mktemp("classes"))
    with required(harness.Session) as session:
        with zipfile.ZipFile(profiler) as jar:
            agent = jar.extract("linux-x64/libasyncProfiler.so", session.work)
        with zipfile.ZipFile(home / "lib/src.zip") as sources:
            names = [n for n in sources.namelist() if re.fullmatch(r"jdk\.compiler/.*\.java", n)]
            sources.extractall(session.work, names)
        session.start("--frequency", 0)
        options = f"start,event=cpu-clock,interval={THEIR_PERIOD * 1e6:.0f}us,collapsed,file=theirs"
        java = [home / "bin/java", "-XX:+UseG1GC", f"-agentpath:{agent}={options},quiet"]
        javac = ["Compile", "-nowarn", "-proc:none", "-d", "out", *names]
        process = start(session, *java, "-cp", classes, *javac)
        session.command("attach", process.pid)
        finish(process)
        yield session
        session.check()


def test_stacks_are_complete_and_named(compiled):
    report = compiled.report()
    print(report["samples"], complete_percent(report), report["named_frames"] / report["frames"])
    assert complete_percent(report) >= 99, compiled.status()
    assert report["named_frames"] >= 0.995 * report["frames"], compiled.status()
    tiers = {row["name"] for row in compiled.report("--by", "tier")["rows"]}
    assert tiers >= {"interpreted", "baseline", "optimized", "stub", "native"}


def methods_only(stacks, spell):
    """The main thread's stacks, with its Java methods alone, and overloads as one."""
    names = {name: spell(name) for name in stacks.names}
    kept = (Stack("", tuple(filter(None, map(names.get, s.frames))), s.seconds) for s in stacks)
    return Stacks(kept).having(MAIN, "com.sun.tools.javac.main.Main.compile")


def is_compared(name):
    """The two spell the names of hidden classes differently."""
    return re.fullmatch(r"(Compile|(com|java|javax|jdk|sun)\.[\w.$]+)\.[\w$<>]+", name) and not (
        "$Lambda" in name or "LambdaForm" in name or "$Holder" in name
    )


def our_spelling(frame):
    name = frame.partition("(")[0]
    return is_compared(name) and name


def their_spelling(frame):
    name = re.sub(r"_\[.\]$", "", frame).replace("/", ".")
    return is_compared(name) and name


def shares(stacks, frames_of):
    seconds = collections.Counter()
    for stack in stacks:
        for name in frames_of(stack):
            seconds[name] += stack.seconds
    total = stacks.seconds
    return collections.Counter({name: part / total for name, part in seconds.items()})


@pytest.fixture(scope="module")
def both(compiled):
    folded = (compiled.work / "theirs").read_text().splitlines()
    counted = (line.rsplit(" ", 1) for line in folded)
    theirs = Stacks(Stack("", tuple(s.split(";")), int(n) * THEIR_PERIOD) for s, n in counted)
    ours = short_names(compiled.folded())
    return methods_only(ours, our_spelling), methods_only(theirs, their_spelling)


@pytest.mark.parametrize(
    "frames_of", [lambda s: s.frames[-1:], lambda s: set(s.frames)], ids=["self", "total"]
)
def test_top_20_agree_with_async_profiler(both, frames_of):
    """Within 0.2 points and a twentieth of the share, beyond what sampling explains."""
    ours, theirs = (shares(stacks, frames_of) for stacks in both)
    weight = sum(THEIR_PERIOD / stacks.seconds for stacks in both)
    # Those that nearly every stack has would agree trivially.
    tops = [[n for n, part in s.most_common() if part < 0.9][:20] for s in (ours, theirs)]
    print([stacks.seconds for stacks in both], len(set(tops[0]) & set(tops[1])), "in common")
    apart = []
    for name in dict.fromkeys(tops[0] + tops[1]):
        mean = (ours[name] + theirs[name]) / 2
        noise = 4 * math.sqrt(mean * (1 - mean) * weight)
        print(f"{100 * ours[name]:6.2f} {100 * theirs[name]:6.2f} {name}")
        if abs(ours[name] - theirs[name]) > noise + 0.002 + mean / 20:
            apart.append(name)
    assert not apart
