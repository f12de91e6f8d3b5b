#!/usr/bin/python3 -B
"""Makes the fuzz targets' seeds, by profiling the tests' own workloads. Needs root.

    seeds.py CORPUS [all]

With "all", the readers' seeds come from every release of a runtime, and not just Debian's.
"""

import base64
import hashlib
import itertools
import json
import re
import struct
import subprocess
import sys
from pathlib import Path
from typing import BinaryIO

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
import formats
from arch import ADJUSTED_LEAF, LEAF
from commands import PIPES
from fakejit import FakeJit, Library
from harness import (
    NODE_JITDUMP,
    SOURCE_DIR,
    WORKLOAD_SOURCES,
    Session,
    built,
    let_run,
    program,
    runtime,
    workload,
)

CORPUS = Path(sys.argv[1])
ADDRESS = 0x10000
DUMP_HEADER_SIZE = 40
DUMP_SEEDS_MAX = 60
SCENE_HEAD, PIECE = struct.Struct("<36sI1032s"), struct.Struct("<QQ")  # of scene.h
LEDGER_UNIT, LEDGER_FIRST_TALLY, LEDGER_DESCRIPTION = 128, 288, 56


def keep(target: str, data: bytes) -> None:
    (CORPUS / target).mkdir(parents=True, exist_ok=True)
    (CORPUS / target / hashlib.sha256(data).hexdigest()[:16]).write_bytes(data)


def literals(*tests: str) -> list[bytes]:
    """The string that starts each row of the tables in some unit tests."""
    text = b"".join((SOURCE_DIR / "tests/unit" / test).read_bytes() for test in tests)
    return re.findall(rb'^ +\{"([^"\\]+)"', text, re.MULTILINE)


def write_records() -> None:
    header = formats.dump_header(1)
    for name in literals("source/runtime.c", "dart/dart.c", "jsc/names.c", "dotnet/code.c"):
        keep("perfmap", formats.map_line(ADDRESS, len(LEAF), name))
        keep("jitdump", header + formats.dump_load(1, ADDRESS, LEAF, name, 1))
    load = formats.dump_load(1, ADDRESS, ADJUSTED_LEAF, b"f", 1)
    move = formats.dump_move(1, ADDRESS, 2 * ADDRESS, len(ADJUSTED_LEAF), 1)
    keep("jitdump", header + formats.dump_unwinding(ADJUSTED_LEAF) + load + move)
    inlinee = formats.attribute(formats.INLINEE, bytes(8) + formats.wire_owner(b"g", b"a", 1, 2))
    lines = formats.attribute(formats.LINES, formats.rows("<III", [(0, 1, 0), (4, 2, 1)]))
    attributes = inlinee + lines + formats.wire_unwind(ADJUSTED_LEAF)
    keep("wire", formats.wire_timed(formats.WIRE_LOAD, ADDRESS, len(ADJUSTED_LEAF), attributes))
    keep("wire", formats.wire_timed(formats.WIRE_MOVE, ADDRESS, 2 * ADDRESS))
    code_size = len(ADJUSTED_LEAF) + -len(ADJUSTED_LEAF) % 8
    keep("cfi", struct.pack("<3Q", code_size, 0, code_size) + formats.eh_frame(ADJUSTED_LEAF)[0])


def write_texts() -> None:
    plain = {"version": 3, "sourceRoot": "../s", "sources": ["a%20b.ts", "webpack://a/./b"]}
    plain |= {"names": ["n\u00e9"], "mappings": "AAAA,gBCgBEA;;EDDC", "sourcesContent": ["{", None]}
    index = {"version": 3, "sections": [{"offset": {"line": 0, "column": 9}, "map": plain}]}
    script = b"function work(a) {}\r\nconst o = { work: () => 1 };\n//# sourceMappingURL="
    for text in (json.dumps(each).encode() for each in (plain, index)):
        keep("sourcemap", text)
        keep("sourcemap", script + b"data:application/json;base64," + base64.b64encode(text))
    keep("sourcemap", script + b"file:///app/main.js.map")
    texts = {"comms": ["a"], "exes": ["a"], "cgroups": ["/a"], "threads": ["1"], "labels": ["a=1"]}
    numbers = {"pids": [1, 2], "recording": 0, "since": 1, "until": 2}
    keep("control", json.dumps(texts | numbers).encode())
    classes = b" 1: 2 48 [Ljava.lang.String; (java.base@17)\n 2: 1 16 [[I\n 3: 1 8 Main\n"
    keep("histogram", classes + b"Total 4 72\n")
    info = bytes(24) + 5 * (struct.pack("<I", 4) + "8.0\0".encode("utf-16-le"))
    keep("dotnet", struct.pack("<14sHBBH", b"DOTNET_IPC_V1", 20 + len(info), 0xFF, 0, 0) + info)


def cut_frames(binary: Path) -> None:
    listing = subprocess.check_output(["readelf", "-SW", binary], text=True)
    found = re.search(r"\.eh_frame +\w+ +(\w+) (\w+) (\w+)", listing)
    assert found
    address, offset, size = (int(number, 16) for number in found.groups())
    keep("cfi", struct.pack("<3Q", address, 0, 1 << 16) + binary.read_bytes()[offset:][:size])


def compile_fixtures(work: Path) -> None:
    fixtures = SOURCE_DIR / "tests/unit/worker/fixtures"
    sources = (fixtures / "program.c", fixtures / "x86_64.s")
    subprocess.run(["cc", "-O1", *sources, "-o", work / "program"], check=True)
    for binary in (work / "program", workload("scenes"), workload("blocking")):
        cut_frames(binary)
    flags = ("-nostdlib", "-static", "-s", "-Wl,-N,--no-warn-rwx-segments")
    subprocess.run(["cc", *flags, fixtures / "go.s", "-o", work / "go"], check=True)
    keep("go", (work / "go").read_bytes())
    # Small, so that a mutation is likely to hit something that is read.
    small = ("-O1", "-Wl,-z,noseparate-code,-z,max-page-size=16", "-rdynamic")
    for stripping in ((), ("-s", "-Wl,--hash-style=both")):
        subprocess.run(["cc", *small, *stripping, *sources, "-o", work / "small"], check=True)
        keep("symbols", (work / "small").read_bytes())


def cut_dump(dump: bytes) -> None:
    """Into single loads, each with the lines and rules that come before it. The last are JITted."""
    starts, at = [DUMP_HEADER_SIZE], DUMP_HEADER_SIZE
    while at + 8 <= len(dump):
        kind, size = struct.unpack_from("<II", dump, at)
        at += size
        if kind == formats.DUMP_LOAD:
            starts.append(at)
    for start, end in list(itertools.pairwise(starts))[-DUMP_SEEDS_MAX:]:
        keep("jitdump", dump[:DUMP_HEADER_SIZE] + dump[start:end][:4096])


def record(session: Session, *arguments: object) -> None:
    session.run(program("jitprof-run"), "-o", "seed", *arguments, **PIPES)
    keep("segment", (session.work / "seed").read_bytes())


def record_profiles(session: Session) -> None:
    record(session, "--", built("examples/tinyjit"), 0.05)
    record(session, "--gc", "--heap", "--marking", "--", workload("graph"), "c")
    record(session, "--alloc", "--", workload("allocs"), "api", 10)
    for saved in (SOURCE_DIR / "tests/fixtures").glob("*.data"):
        keep("segment", saved.read_bytes())
    session.run("node", *NODE_JITDUMP, WORKLOAD_SOURCES / "hot/hot.js", 20)
    cut_dump(next(session.work.glob("jit-*.dump")).read_bytes())


def open_memfd(pid: int, name: str) -> BinaryIO:
    links = Path(f"/proc/{pid}/map_files").iterdir()
    return next(link for link in links if name in str(link.readlink())).open("rb")


def copy_memfds(session: Session) -> None:
    jit = FakeJit(session)
    Library(jit).load(ADDRESS, b"f")
    Library(jit).move(ADDRESS, 2 * ADDRESS)
    Library(jit).unload(2 * ADDRESS)
    with open_memfd(jit.pid, "jitprof-registry") as registry:
        keep("registry", registry.read(4096 + 256))

    counter = session.spawn(built("examples/tinyjit"), 60, **PIPES)
    let_run(counter, 0.05)
    with open_memfd(counter.pid, "jitprof-registry") as registry:
        keep("registry", registry.read(8192))
    with open_memfd(counter.pid, "jitprof-counters") as ledger:
        keep("ledger", pack_ledger(ledger))
    counter.kill()


def pack_ledger(ledger: BinaryIO) -> bytes:
    """Its header, then its first tally, and that one's description moved to just behind it."""
    header = ledger.read(LEDGER_UNIT)
    ledger.seek(LEDGER_FIRST_TALLY * LEDGER_UNIT)
    tally = bytearray(ledger.read(LEDGER_UNIT))
    ledger.seek(struct.unpack_from("<I", tally, LEDGER_DESCRIPTION)[0] * LEDGER_UNIT)
    struct.pack_into("<I", tally, LEDGER_DESCRIPTION, LEDGER_FIRST_TALLY + 8)
    return header + tally.ljust(8 * LEDGER_UNIT, b"\0") + ledger.read(2048)


def watch_runtimes(session: Session, every_release: bool) -> None:
    def releases(command: str, *folders: str) -> list[object]:
        return [runtime(folder, command) for folder in folders if every_release]

    def watch(seconds: float, *argv: object, census: bool = False) -> None:
        process = session.spawn(*argv, cwd=WORKLOAD_SOURCES, **PIPES)
        for _ in range(2):  # the first report waits for the runtime's binary to be loaded
            let_run(process, seconds / 2)
            session.report("--pid", process.pid)
        if census:
            session.command("ctl", "heap", process.pid)
        process.kill()

    for node in ("node", *releases("node", *(f"node{n}" for n in range(18, 28, 2)))):
        for scene in ("inlined", "deoptimized", "unoptimized", "regexps")[: 1 + 3 * every_release]:
            watch(0.4, node, "--allow-natives-syntax", "v8.js", scene, 60, census=True)
    for python in ("/usr/bin/python3", *releases("python", "python3.13", "python3.14t")):
        watch(0.3, python, "split.py", 60)
    watch(0.4, "jsc", "jsc.js", "--", "inlined", 60)
    for bun in releases("bun", "bun"):
        watch(0.4, bun, "split.js", 60)
        watch(0.4, bun, "jsc.js", "inlined", 60)
    for dart in releases("dart", "dart"):
        session.run(dart, WORKLOAD_SOURCES / "split.dart", 1, **PIPES)
    for java in ("java", *releases("java", "jdk21", "jdk25")):
        session.run(java, "-XX:-UsePerfData", WORKLOAD_SOURCES / "hot/Hot.java")


def merge_pieces(pieces: bytes) -> bytes:
    """Sorts what a reader read, and joins the pieces that overlap."""
    found, at = {}, 0
    while at < len(pieces):
        address, size = PIECE.unpack_from(pieces, at)
        at += PIECE.size + size
        found[address, size] = pieces[at - size : at]
    merged: list[tuple[int, bytearray]] = []
    for (address, size), data in sorted(found.items()):
        if not merged or address >= merged[-1][0] + len(merged[-1][1]):
            merged.append((address, bytearray()))
        start, run = merged[-1]
        run[address - start : address - start + size] = data
    return b"".join(PIECE.pack(start, len(run)) + run for start, run in merged)


def tidy_scene(scene: bytes) -> bytes:
    *before, opening_size, after = SCENE_HEAD.unpack_from(scene)
    pieces = scene[SCENE_HEAD.size :]
    opening, asking = merge_pieces(pieces[:opening_size]), merge_pieces(pieces[opening_size:])
    return SCENE_HEAD.pack(*before, len(opening), after) + opening + asking


def main() -> None:
    write_records()
    write_texts()
    with Session() as session:
        compile_fixtures(session.work)
        session.start("--frequency", 999, binary="tests/fuzz/jitprofd-tap")
        record_profiles(session)
        copy_memfds(session)
        watch_runtimes(session, sys.argv[2:] == ["all"])
        for target, seed in re.findall(r"^seed (\w+) (\S+)$", session.log(), re.MULTILINE):
            data = base64.b64decode(seed)
            keep(target, tidy_scene(data) if target in ("readers", "census") else data)


main()
