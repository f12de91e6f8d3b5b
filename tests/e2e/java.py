"""JVMs for the HotSpot tests, and scenes played on them."""

import re
import subprocess
import time
import zipfile
from dataclasses import dataclass

import harness
from conftest import required
from stacks import Stack, Stacks

SOURCES = harness.WORKLOAD_SOURCES / "java"
FREQUENCY = 4999


def jdk(version):
    if version == 17:
        return harness.DEBIAN_JDK
    return required(harness.runtime, f"jdk{version}", "java").resolve().parents[1]


def build_classes(out):
    """Also agent.jar, which lets Show redefine classes, and a method too large to be compiled."""
    huge = out / "Huge.java"
    body = "Scenes.sink += 3;" * 900
    huge.write_text(f"final class Huge {{ static void huge() {{ {body} }} }}")
    javac = [jdk(17) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", out]
    subprocess.run([*javac, huge, *SOURCES.glob("*.java")], check=True)
    with zipfile.ZipFile(out / "agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: Show\nCan-Redefine-Classes: true\n")
    return out


def compiler_commands(command, *methods):
    return ["-XX:CompileCommand=quiet", *(f"-XX:CompileCommand={command},{m}" for m in methods)]


def start(session, *argv):
    process = session.spawn(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "ready\n"
    return process


def finish(process):
    output, _ = process.communicate(timeout=5 * harness.PATIENCE)
    assert process.returncode == 0
    return output


def short_names(stacks):
    """Without the place that follows a Java method's name."""
    cut = re.compile(r"(?<=\)) \(.*\)$")
    short = {name: cut.sub("", name) for name in stacks.names}
    return Stacks(Stack(s.process, tuple(map(short.get, s.frames)), s.seconds) for s in stacks)


@dataclass(frozen=True)
class Scene:
    """A method of the workloads, and the CPU milliseconds to repeat it for; 0 is once."""

    method: str
    length: int
    warm_up: int = 0
    warm_up_with: str = ""


@dataclass(frozen=True)
class Played:
    """The part of a recording that has one scene."""

    session: harness.Session
    selection: tuple

    def report(self, *view):
        return self.session.report(*self.selection, *view)

    def stacks(self):
        return short_names(self.session.folded(*self.selection))

    def line_shares(self, name):
        rows = [row for row in self.report("--by", "line")["rows"] if row["name"] == name]
        total = sum(row["total_ns"] for row in rows)
        lines = {row["source_line"] for row in rows}
        return {n: sum(r["total_ns"] for r in rows if r["source_line"] == n) / total for n in lines}


def record_show(session, java, scenes):
    """Plays `scenes` on one JVM, which is gone before anything is looked at."""
    process = start(session, *java, "Show", harness.workload("libscenes-jni.so"))

    def play(method, length):
        since = time.time()
        print(*method.split("."), length, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"
        window = ("--since", f"@{since:.6f}", "--until", f"@{time.time():.6f}")
        return Played(session, ("--pid", process.pid, *window))

    def is_walked():
        stacks = play("Scenes.jni", 20).stacks()
        return stacks.having("Scenes.jni()", "Java_Scenes_down").seconds

    for scene in scenes:
        if scene.warm_up:
            play(scene.warm_up_with or scene.method, scene.warm_up)
    said = session.command("attach", "-F", FREQUENCY, process.pid).stderr
    assert "PreserveFramePointer" not in said
    # The first samples come before the layout is checked and the libraries' tables are loaded.
    harness.wait_until(is_walked, "Java frames are named")
    played = {scene.method: play(scene.method, scene.length) for scene in scenes}
    session.report()
    finish(process)
    return played
