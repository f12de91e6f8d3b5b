"""Native lines and inlined functions. The answers are marked lines, and llvm-symbolizer's."""

import contextlib
import http.server
import json
import os
import re
import shutil
import signal
import socket
import threading
import time
from pathlib import Path

import harness
import pytest
from answers import row_named
from commands import tool
from conftest import module_session, required
from container import Container
from harness import WORKLOAD_SOURCES
from splits import compiler
from stacks import Stacks

SECONDS = 0.2
LIBC = Path(f"/lib/{harness.TRIPLET}/libc.so.6")
BUILDS = {
    "gcc-5": ["gcc", "-gdwarf-5"],
    "gcc-4-zlib": ["gcc", "-gdwarf-4", "-gz", "-no-pie"],
    "gcc-lto-gnu-zlib": ["gcc", "-g", "-flto", "-gz=zlib-gnu"],
    "clang-5-zstd": ["clang", "-gdwarf-5", "-Wl,--compress-debug-sections=zstd"],
    "clang-4-lld": ["clang", "-gdwarf-4", "-fuse-ld=lld", "-ffunction-sections"],
    "g++": ["g++", "-g", "-xc++"],
    "clang++": ["clang++", "-g", "-xc++"],
}


def marked(name, mark):
    lines = (WORKLOAD_SOURCES / name).read_text().splitlines()
    return str(WORKLOAD_SOURCES / name), next(n for n, text in enumerate(lines, 1) if mark in text)


def build_id(binary):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", binary))[1]


def by_id(binary):
    number = build_id(binary)
    return f"/usr/lib/debug/.build-id/{number[:2]}/{number[2:]}.debug"


stage = module_session(999)


@pytest.fixture
def folder(stage, request):
    path = stage.work / re.sub(r"\W", "_", request.node.name)
    path.mkdir()
    return path


def build(binary, *command):
    tool(*command, "-O2", "-o", binary, "inlined.c", cwd=WORKLOAD_SOURCES)
    return binary


class Run:
    def __init__(self, session, pid):
        self.session, self.pid, self.warnings = session, pid, ""

    def text(self, *options, **environment):
        environment = {**self.session.environment, **environment}
        done = self.session.command("report", "--pid", self.pid, *options, env=environment)
        self.warnings = done.stderr
        return done.stdout

    def report(self, *options, **environment):
        return json.loads(self.text(*options, "--threshold=0", "--format=json", **environment))

    def folded(self, *options, **environment):
        return Stacks.parse(self.text(*options, "--format=folded", **environment))

    def hottest_line(self, **environment):
        row = self.report("--by", "line", **environment)["rows"][0]
        return (row["source_script"], row["source_line"]) if row.get("source_line") else None

    def has_lines(self, **environment):
        return self.hottest_line(**environment) == marked("inlined.h", "HOT")


def record(session, *command):
    return Run(session, session.run(*command, SECONDS).pid)


@pytest.fixture(scope="module")
def plain(stage):
    """A program, without its debug information and its symbols, and the debug file."""
    whole = build(stage.work / "whole", "gcc", "-g", "-Wl,--build-id")
    tool("objcopy", "--only-keep-debug", whole, stage.root / "inlined.debug")
    tool("objcopy", "--strip-all", whole, stage.root / "inlined")
    return whole, stage.root / "inlined", stage.root / "inlined.debug"


def locate(binary, addresses):
    """For each address, the name, file and line of each function, the outermost first."""
    asked = "".join(f"{address:x}\n" for address in addresses)
    argv = (harness.built("tests/unit/client/locate"), binary, build_id(binary))
    for line in tool(*argv, input=asked, env={}).splitlines():
        fields = line.split("\t")[:-1]
        yield [(*fields[i : i + 2], int(fields[i + 2])) for i in range(0, len(fields), 3)]


def assert_agrees_with_llvm(binary, most=1500, readable=None):
    """Files, lines and the depth of inlining, all over its functions; and mangled names."""
    listed = re.findall(r"^(\w+) (\w+) [tTwW] ", tool("nm", "-S", readable or binary), re.M)
    spans = [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in listed]
    step = sum(map(len, spans)) // most + 1
    addresses = [address for span in spans for address in span[-span.start % step :: step]]
    asked = "".join(f"{address:#x}\n" for address in addresses)
    options = ("--output-style=JSON", "--no-demangle", f"--obj={readable or binary}")
    answers = tool("llvm-symbolizer", *options, input=asked, env={"PATH": os.defpath})
    inlined = 0
    pairs = zip(addresses, locate(binary, addresses), answers.splitlines(), strict=True)
    for address, ours, answer in pairs:
        theirs = json.loads(answer)["Symbol"][::-1]
        if not theirs[-1]["Line"]:
            continue
        inlined += len(theirs) > 1
        lines = [(Path(place["FileName"]).name, place["Line"]) for place in theirs if place["Line"]]
        assert [(Path(file).name, line) for _, file, line in ours if line] == lines, hex(address)
        for (name, _, _), place in zip(ours[1:], theirs[1:], strict=True):
            if place["FunctionName"].startswith(("_Z", "_R")):
                assert name == place["FunctionName"], hex(address)
    assert inlined >= len(addresses) // 20


@pytest.mark.parametrize("kind", BUILDS)
def test_compilers(stage, folder, kind):
    binary = build(folder / "inlined", *BUILDS[kind], "-Wl,--build-id")
    run = record(stage, binary)
    scope = "kitchen::(anonymous namespace)::" if "++" in kind else ""

    rows = run.report("--by", "line")["rows"]
    lines = {(r["name"], r.get("source_script"), r.get("source_line")): r for r in rows}
    assert rows[0] is lines["mix", *marked("inlined.h", "HOT")]
    for name, mark in ((f"{scope}stir", "MIX"), (f"{scope}host", "STIR"), ("main", "HOST")):
        assert lines[name, *marked("inlined.c", f"CALLS {mark}")]["total_ns"] > SECONDS / 4 * 1e9

    report, recorded = run.report(), run.report("--no-debug-info")
    assert sum(row["self_ns"] for row in report["rows"]) == report["cpu_ns"] == recorded["cpu_ns"]
    assert row_named(report, "main")["total_ns"] == row_named(recorded, "main")["total_ns"]
    assert row_named(report, f"{scope}stir")["total_ns"] > 0.8 * SECONDS * 1e9
    assert "mix" not in {row["name"] for row in recorded["rows"]}
    assert not run.warnings

    tool("objcopy", "--decompress-debug-sections", binary, folder / "readable")
    assert_agrees_with_llvm(binary, readable=folder / "readable")


def test_gcc_function_with_no_symbol_and_no_mangled_name(folder):
    binary = build(folder / "inlined", *BUILDS["g++"], "-Wl,--build-id")
    names = {place[0] for chain in locate(binary, range(0x1000, 0x1400)) for place in chain}
    assert "kitchen::(anonymous namespace)::is_before" in names


def test_discarded_code_lends_no_lines(folder):
    """The linker leaves its description at address 0, from where it covers the real code."""
    unused = folder / "unused.c"
    body = "".join(f"sink += {n};\n" for n in range(1000))
    unused.write_text(f'#include "{WORKLOAD_SOURCES}/inlined.c"\nvoid unused(void) {{\n{body}}}\n')
    options = ("-g", "-O2", "-ffunction-sections", "-Wl,--gc-sections,--build-id")
    tool("gcc", *options, "-o", folder / "inlined", unused)
    places = [p for chain in locate(folder / "inlined", range(0x1000, 0x1400)) for p in chain]
    assert "mix" in {name for name, _, _ in places}
    assert not [place for place in places if place[0] == "unused" or place[1] == str(unused)]


def test_views(stage, plain):
    run = record(stage, plain[0])
    stacks = run.folded()
    for chain in (("main", "host", "stir", "mix"), ("main", "stir", "mix")):
        assert stacks.share(lambda stack, chain=chain: stack.has_chain(*chain)) > 30, stacks
    assert re.search(r"host.*\n.*stir \[i\].*\n.*mix \[i\]", run.text("--tree"))
    assert run.folded("--focus", "^mix$").seconds == pytest.approx(stacks.having("mix").seconds)
    assert "mix" not in run.text("--tree", "--collapse", "^stir$")
    for view in (("--by", "module"), ("--by", "tier"), ("--by", "process")):
        assert run.report(*view) == run.report(*view, "--no-debug-info")


def test_rust(stage, folder):
    rustc = required(compiler, "rustc")
    tool(rustc, "-O", "-g", "-o", folder / "split", "split.rs", cwd=WORKLOAD_SOURCES)
    run = record(stage, folder / "split")
    # Which of the library's inlined lines takes the samples depends on the processor.
    rows = run.report("--by", "line")["rows"]
    hot = [
        r
        for r in rows
        if (r.get("source_script"), r.get("source_line")) == marked("split.rs", "fold(")
    ]
    assert max(row["total_ns"] for row in hot) > 0.4 * SECONDS * 1e9
    assert run.folded().share(lambda s: s.has_chain("split::burn_50", "split::burn")) > 35
    assert_agrees_with_llvm(folder / "split")


def test_go(stage, folder):
    cache = harness.built("tests") / "go-cache"
    environment = {"GOCACHE": str(cache), **os.environ, "HOME": str(folder)}
    argv = ("build", "-ldflags=-B 0x0123456789abcdef", "-o", folder / "inlined", "inlined.go")
    tool(required(compiler, "go"), *argv, cwd=WORKLOAD_SOURCES, env=environment)
    run = record(stage, folder / "inlined")
    assert run.hottest_line() == marked("inlined.go", "HOT")
    assert run.folded().share(lambda s: s.has_chain("main.main", "main.host", "main.mix")) > 40
    assert_agrees_with_llvm(folder / "inlined")


def test_libc_by_its_debug_package():
    assert_agrees_with_llvm(LIBC.resolve(), readable=by_id(LIBC))
    symbols = tool("nm", "-D", LIBC)
    start = int(re.search(r"^(\w+) T malloc@", symbols, re.M)[1], 16)
    assert next(locate(LIBC.resolve(), [start]))[0][0] == "malloc"


@pytest.mark.parametrize("has_id", [True, False], ids=["build-id", "none"])
def test_replaced_binary_is_not_taken(stage, folder, has_id):
    flag = "-Wl,--build-id" if has_id else "-Wl,--build-id=none"
    binary = build(folder / "inlined", "gcc", "-g", flag)
    # A file's time and a process's start are known only to a tick.
    harness.wait_until(lambda: time.time() > binary.stat().st_ctime + 0.05, "a tick")
    run = record(stage, binary)
    assert run.has_lines()
    build(binary, "gcc", "-g", "-fno-inline-functions", "-fstack-protector-all", flag)
    assert run.hottest_line() is None
    assert "stir" in run.folded().names


@pytest.fixture(scope="module")
def linked(stage, plain):
    """A run of a stripped program, and the place of a debug file that was not there then."""
    binary = stage.work / "linked" / "inlined"
    binary.parent.mkdir()
    tool("objcopy", f"--add-gnu-debuglink={plain[2]}", plain[1], binary)
    return record(stage, binary), binary.with_name("inlined.debug")


@pytest.fixture
def nameless(linked):
    yield linked
    linked[1].unlink(missing_ok=True)


def test_debug_file_installed_later_gives_names(nameless, plain):
    run, place = nameless
    assert run.report()["rows"][0]["name"] == "[unknown in inlined]"
    shutil.copy(plain[2], place)
    assert run.has_lines()
    assert run.folded().having("_start", "main", "host", "stir", "mix").seconds > SECONDS / 4
    tool("objcopy", "--strip-debug", place)
    assert run.report()["rows"][0]["name"] in {"stir", "host", "host.constprop.0"}


@pytest.mark.parametrize("kind", ["fifo", "device", "other-build", "strangers", "cut", "garbled"])
def test_bad_debug_file(nameless, plain, kind):
    run, place = nameless
    if kind == "fifo":
        os.mkfifo(place)
    elif kind == "device":
        place.symlink_to("/dev/zero")
    elif kind == "other-build":
        build(place, "gcc", "-g", "-fstack-protector-all", "-Wl,--build-id")
    elif kind == "strangers":
        os.chown(shutil.copy(plain[2], place), 54321, 54321)
    elif kind == "cut":
        place.write_bytes(plain[2].read_bytes()[:2000])
    else:
        place.write_bytes(b"\xff" * 999)
        tool("objcopy", f"--update-section=.debug_abbrev={place}", plain[2], f"{place}.new")
        os.replace(f"{place}.new", place)
    assert run.hottest_line() is None
    assert run.folded().seconds == pytest.approx(run.folded("--no-debug-info").seconds)


def test_dwz(nameless, plain, folder):
    run, place = nameless
    shared = folder / "shared.debug"
    shutil.copy(plain[2], place)
    tool("dwz", "-m", shared, "-M", shared, place, shutil.copy(plain[2], folder))
    assert run.has_lines()
    assert run.folded().having("host", "stir", "mix").seconds
    assert not run.warnings

    shared.unlink()
    os.mkfifo(shared)
    assert run.folded().having("main").seconds > SECONDS / 2
    assert "made by dwz" in run.warnings


def test_container(stage, plain, folder):
    """The host has another build at the same path. Only the container has the debug file."""
    path = build(folder / "inlined", "gcc", "-g", "-fstack-protector-all", "-Wl,--build-id")
    container = Container(stage, plain[1], name=f"{folder.name}/root")
    container.add(plain[1], str(path))
    container.add(plain[2], by_id(plain[1]))
    container.path = str(path)
    outer = stage.spawn(*container.command(600))
    inner = harness.wait_until(lambda: harness.children_of(outer.pid), "the container")[0]
    try:
        harness.wait_until(lambda: harness.cpu_seconds(inner) > SECONDS, "some work")
        os.kill(inner, signal.SIGSTOP)
        assert Run(stage, inner).has_lines()
    finally:
        os.kill(inner, signal.SIGKILL)
    outer.wait()
    assert Run(stage, inner).hottest_line() is None


@contextlib.contextmanager
def debuginfod(files, drips=False):
    """A stand-in that serves debug files by build id. Gives its URL and what it was asked."""
    asked, over = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            file = files.get(self.path.removeprefix("/buildid/").removesuffix("/debuginfo"))
            body = file.read_bytes() if file else b""
            self.send_response(200 if file else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            while drips and not over.wait(0.1):
                self.wfile.write(b"\0")
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            over.set()
            server.shutdown()


def served_by(url, cache, **more):
    return {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(cache), "no_proxy": "*", **more}


def test_debuginfod(nameless, plain, folder):
    run, _ = nameless
    with debuginfod({build_id(plain[1]): plain[2]}) as (url, asked):
        environment = served_by(url, folder / "cache", DEBUGINFOD_TIMEOUT="100")
        for options in (["--no-debug-info"], ["--by", "process"], ["--counters"], ["--tiers"]):
            run.text(*options, **environment)
        assert not asked
        assert run.has_lines(**environment)
        assert run.has_lines(**environment)
        assert asked.count(f"/buildid/{build_id(plain[1])}/debuginfo") == 1
        assert not run.warnings
    assert not run.has_lines()


def test_debuginfod_cache_outlives_its_server(nameless, plain, folder):
    run, _ = nameless
    with debuginfod({build_id(plain[1]): plain[2]}) as (url, _):
        assert run.has_lines(**served_by(url, folder / "cache"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert run.has_lines(**served_by(url, folder / "cache"))


def test_debuginfod_with_the_wrong_file(nameless, plain, folder):
    other = build(folder / "other", "gcc", "-g", "-fstack-protector-all", "-Wl,--build-id")
    with debuginfod({build_id(plain[1]): other}) as (url, _):
        assert nameless[0].hottest_line(**served_by(url, folder / "cache")) is None


@pytest.mark.parametrize("state", ["down", "silent", "dripping"])
def test_debuginfod_that_fails(nameless, plain, folder, state):
    run, _ = nameless
    with socket.socket() as mute, debuginfod({build_id(plain[1]): plain[2]}, True) as (url, _):
        mute.bind(("127.0.0.1", 0))
        if state == "silent":
            mute.listen()
        if state != "dripping":
            url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        report = run.report(**served_by(url, folder / "cache", DEBUGINFOD_MAXTIME="1"))
    assert report["rows"][0]["name"] == "[unknown in inlined]"
    assert run.warnings.count("gave up on the servers") == 1
