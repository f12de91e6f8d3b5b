"""One program for each runtime that spends 50, 30 and 20% of its time in three functions."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import WORKLOAD_SOURCES, MissingError, built, runtime, strings
from stacks import Stacks

UNNAMED = "[generated code]"
SHARES = (50, 30, 20)
PHP_JIT = strings(
    f"-dopcache.{setting}"
    for setting in (
        "enable_cli=1",
        "jit=tracing",
        "jit_buffer_size=16M",
        "file_update_protection=0",
    )
)

Command = list[object]


@dataclass(frozen=True)
class Split:
    """`command` takes a scratch folder. It runs for SECONDS, its next argument, if it is `timed`,
    and else until its input ends. `switch` is what a user sets so that it can be attached to."""

    command: Callable[[Path], Command]
    switch: Mapping[str, str] = field(default_factory=dict)
    attach_options: Sequence[str] = ()
    timed: bool = True


def script(name: str, program: str, source: str, *options: str) -> Callable[[Path], Command]:
    return lambda _: [runtime(name, program), *options, WORKLOAD_SOURCES / source]


def mono(folder: Path) -> Command:
    compiler = [runtime("mono", "mcs"), "-optimize", f"-out:{folder}/Split.exe"]
    subprocess.run(strings([*compiler, WORKLOAD_SOURCES / "SplitMono.cs"]), check=True)
    return [runtime("mono", "mono"), folder / "Split.exe"]


def luajit(folder: Path) -> Command:
    shutil.copy(built("agents/jitprof.lua"), folder)
    return ["luajit", WORKLOAD_SOURCES / "traces.lua", "split"]


def java(folder: Path) -> Command:
    sources = (WORKLOAD_SOURCES / "java").glob("*.java")
    subprocess.run(strings([runtime("jdk21", "javac"), "-d", folder, *sources]), check=True)
    return [runtime("jdk21", "java"), "-cp", folder, "Scenes", "split"]


def dotnet_home(version: str) -> Path:
    """conda-forge puts nothing of .NET in bin."""
    return runtime(version, "../lib/dotnet").resolve()


def dotnet_compiler(output: Path, *arguments: object) -> Command:
    """The SDK's C# compiler, building for .NET 8 and later."""
    names = ("Private.CoreLib", "Runtime", "Console", "Linq", "Collections", "Threading.Thread")
    csc = next(dotnet_home("dotnet").glob("sdk/*/Roslyn/bincore/csc.dll"))
    library = next(dotnet_home("dotnet8").glob("shared/Microsoft.NETCore.App/*"))
    references = [f"-r:{library}/System.{name}.dll" for name in names]
    host = dotnet_home("dotnet10") / "dotnet"
    return [host, csc, "-nologo", f"-out:{output}", *references, *arguments]


def dotnet(folder: Path) -> Command:
    argv = dotnet_compiler(folder / "Split.dll", "-optimize", WORKLOAD_SOURCES / "Split.cs")
    environment = {**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    subprocess.run(strings(argv), env=environment, check=True)
    options = {
        "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
        "rollForward": "Major",
        "configProperties": {"System.Globalization.Invariant": True},
    }
    (folder / "Split.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return [dotnet_home("dotnet10") / "dotnet", folder / "Split.dll"]


def dart_compiled(folder: Path, kind: str = "exe") -> Command:
    argv = [
        runtime("dart", "dart"),
        "compile",
        kind,
        "--verbosity=error",
        "-o",
        folder / "split",
        "split.dart",
    ]
    environment = {**os.environ, "HOME": str(folder), "CI": "true"}
    subprocess.run(strings(argv), env=environment, cwd=WORKLOAD_SOURCES, check=True)
    return [*([] if kind == "exe" else [runtime("dart", "dartaotruntime")]), folder / "split"]


def compiler(name: str) -> str:
    path = os.environ.get(f"JITPROF_{name.upper()}") or shutil.which(name)
    if not path or not os.path.exists(path):
        raise MissingError(f"{name} is missing; tools/test installs it")
    return path


def go(folder: Path, *more: str) -> Command:
    """Stripped."""
    argv = [compiler("go"), "build", "-ldflags=-s -w", "-o", folder / "split", *more, "split.go"]
    environment = {"GOCACHE": str(folder / "cache"), **os.environ, "HOME": str(folder)}
    subprocess.run(strings(argv), env=environment, cwd=WORKLOAD_SOURCES, check=True)
    return [folder / "split"]


def rust(folder: Path, *options: str) -> Command:
    argv = [compiler("rustc"), "-O", *options, "-o", folder / "split", "split.rs"]
    subprocess.run(strings(argv), cwd=WORKLOAD_SOURCES, check=True)
    return [folder / "split"]


DENO_FLAGS = "--perf-basic-prof,--interpreted-frames-native-stack"

SPLITS = {
    "node": Split(script("node24", "node", "split.js")),
    "java": Split(java, timed=False),
    "python": Split(script("python3.13", "python3", "split.py")),
    "dotnet": Split(dotnet, attach_options=["--enable-maps"], timed=False),
    "bun": Split(script("bun", "bun", "split.js")),
    "dart": Split(script("dart", "dart", "split.dart")),
    "dart-aot": Split(dart_compiled),
    "go": Split(go),
    "rust": Split(rust),
    "deno": Split(script("deno", "deno", "split.js", "run", "-A"), {"DENO_V8_FLAGS": DENO_FLAGS}),
    "erlang": Split(script("erlang", "escript", "split.escript"), {"ERL_FLAGS": "+JPperf true"}),
    "julia": Split(script("julia", "julia", "split.jl"), {"ENABLE_JITPROFILING": "1"}),
    "php": Split(script("php", "php", "split.php", *PHP_JIT), {"PHP_INI_SCAN_DIR": "."}),
    "ruby": Split(script("ruby", "ruby", "split.rb", "--yjit"), {"RUBYOPT": "--yjit-perf"}),
    "mono": Split(mono, {"MONO_ENV_OPTIONS": "--jitmap", "MONO_DEBUG": "disable_omit_fp"}),
    "luajit": Split(luajit, {"LUA_INIT": "@jitprof.lua"}),
}


def switched_on(split: Split, folder: Path) -> dict[str, str]:
    """The variables for a program that is to run in `folder`, and keep what it can there."""
    (folder / "map.ini").write_text("opcache.jit_debug=0x10\n")
    return {**split.switch, "JITDUMPDIR": str(folder)}


def burning(stacks: Stacks, share: int | str = "") -> Stacks:
    """Those that have one of the three functions, or the one with that share."""
    return stacks.where(lambda stack: re.search(f"[bB]urn_?{share}", " ".join(stack.frames)))


def named_percent(stacks: Stacks) -> float:
    """Of the time in the three functions or in nameless code, what has neither that nor doubt."""
    doubtful = stacks.where(lambda s: any(f == UNNAMED or "ambiguous" in f for f in s.frames))
    named = burning(stacks.where(lambda stack: stack not in doubtful.stacks)).seconds
    return 100 * named / (named + doubtful.seconds) if named else 0
