"""The work that is profiled: the same commands for every profiler, here and in a guest."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
from java_sources import write_source_tree

Command = Sequence[object]

ALWAYS_ON = 49
RECORDING = 999

STORM = """
for i in $(seq $0); do ls -l /usr | sort | sed s/a/b/ | gzip | wc -c; date; /bin/true; done
"""
STORM_ROUNDS_PER_SECOND = 130


@dataclass(frozen=True)
class Settings:
    node: Path
    quick: bool
    rates: Sequence[int]
    works: Sequence[str]
    otel: Path | None
    scratch: Path  # lasts as long as the benchmark

    @property
    def seconds(self) -> int:
        """Of a workload that runs for as long as it is told to."""
        return 1 if self.quick else 3


@dataclass(frozen=True)
class Work:
    title: str
    program: Command
    arguments: Command
    runtime: str = ""
    files: Sequence[Path] = ()  # what it needs beyond a minimal Debian
    prints_lost_time: bool = False

    def command(self, flags: Command = ()) -> Command:
        return [*self.program, *flags, *self.arguments]

    def endless(self) -> Command:
        return ["sh", "-c", 'while "$@"; do :; done >/dev/null', "sh", *self.command()]


def find_build() -> None:
    """Looks where tools/test leaves things, unless the environment says otherwise."""
    os.environ.setdefault("JITPROF_BUILD_DIR", f"{harness.SOURCE_DIR}/build-test")
    os.environ.setdefault("JITPROF_RUNTIMES", f"{harness.SOURCE_DIR}/.cache")
    modules = harness.from_environment("JITPROF_RUNTIMES") / "npm/node_modules"
    os.environ.setdefault("JITPROF_TYPESCRIPT", f"{modules}/typescript")


def native(settings: Settings) -> Work:
    laps = harness.built("tests/bench/laps")
    title = "60 native frames without frame pointers"
    return Work(title, [laps], [settings.seconds], files=[laps], prints_lost_time=True)


def typescript(settings: Settings) -> Work:
    """It checks its own declarations; in a full run, its JavaScript too."""
    lib = harness.from_environment("JITPROF_TYPESCRIPT") / "lib"
    job: list[object] = [lib / "tsc.js", "--noEmit", "--lib", "esnext,dom", lib / "typescript.d.ts"]
    if not settings.quick:
        job += ["--allowJs", lib / "typescript.js"]
    return Work("the TypeScript compiler", [settings.node], job, "node", [settings.node, lib])


def java(settings: Settings, *main: object) -> Work:
    folder = settings.scratch / "java"
    folder.mkdir(exist_ok=True)
    sources = write_source_tree(folder, 10 if settings.quick else 60)
    job = [*main, "-d", "out", *sources]
    return Work(
        "javac", [harness.DEBIAN_JDK / "bin/java"], job, "java", [harness.DEBIAN_JDK, folder]
    )


def javac(settings: Settings) -> Work:
    return java(settings, "--module", "jdk.compiler/com.sun.tools.javac.Main")


def python(settings: Settings) -> Work:
    interpreter = harness.runtime("python3.13", "python3")
    packages = harness.runtime("pypi", "py-spy").parents[1]
    compiled = settings.scratch / "pycache"
    variables = [f"PYTHONPATH={packages}", f"PYTHONPYCACHEPREFIX={compiled}"]
    program = ["env", "--unset=PYTHONDONTWRITEBYTECODE", *variables, interpreter]
    suite = "networkx.algorithms." + ("tree" if settings.quick else "flow")
    job = ["-m", "pytest", "-p", "no:cacheprovider", "--pyargs", suite]
    if not compiled.exists():
        collect = harness.strings([*program, *job, "--collect-only"])
        subprocess.run(collect, cwd=settings.scratch, stdout=subprocess.DEVNULL, check=True)
    files = [interpreter.parents[1], packages, compiled]
    return Work("NetworkX's tests", program, job, "python", files)


def storm(settings: Settings) -> Work:
    rounds = STORM_ROUNDS_PER_SECOND * settings.seconds
    return Work("a storm of short processes", ["sh"], ["-c", STORM, rounds])


def residents(settings: Settings) -> list[Command]:
    """The two compilers, each at work for ever in one process, as servers are."""
    folder = Path(__file__).with_name("resident")
    check = [settings.node, folder / "check.js", harness.from_environment("JITPROF_TYPESCRIPT")]
    return [check, java(settings, folder / "Recompile.java").command()]


WORKS = {work.__name__: work for work in (native, typescript, javac, python, storm)}


def chosen(settings: Settings) -> list[Work]:
    return [WORKS[name](settings) for name in settings.works]
