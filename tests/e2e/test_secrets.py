"""No kernel address and no stack memory is stored, shown or exported, even to root."""

import base64
import ctypes
import ctypes.util
import gzip
import json
import re
import zlib
from pathlib import Path
from subprocess import PIPE

import pprof
import pytest
from conftest import module_session, required
from fakejit import FakeJit, PerfMap
from harness import MissingError, wait_until, workload
from users import ALICE, PYTHON

CANARY = b"only-on-the-stack"
shared = module_session(999)


def find_kernel_code():
    symbols = Path("/proc/kallsyms").read_text()
    start, end = (int(at, 16) for at in re.findall(r"^(\w+) . _[se]text$", symbols, re.MULTILINE))
    if not start:
        raise MissingError("kernel.kptr_restrict hides the kernel's addresses from root")
    return range(start, end)


def numbers_in(data):
    """Those of 64 bits with the highest set: as text of either sign, varints and plain words."""
    yield from (int(text, 16) for text in re.findall(rb"(?i)ffff[0-9a-f]{12}", data))
    yield from (int(text) % 2**64 for text in re.findall(rb"184\d{17}|-\d{9,19}", data))
    yield from (pprof.varint(found, 0)[0] for found in re.findall(rb"[\x80-\xff]{9}\x01", data))
    for word in re.findall(rb"(?s)(?=(.{6}\xff\xff))", data):
        yield int.from_bytes(word, "little")


@pytest.fixture(scope="module")
def secrets_in():
    kernel = required(find_kernel_code)
    return lambda data: [hex(n) for n in numbers_in(data) if n in kernel] + re.findall(CANARY, data)


def decompressed(data):
    """The zstd frames in a profile."""
    zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
    zstd.ZSTD_findFrameCompressedSize.restype = zstd.ZSTD_decompress.restype = ctypes.c_ssize_t
    out = ctypes.create_string_buffer(16 << 20)
    for magic in re.finditer(rb"\x28\xb5\x2f\xfd", data):
        rest = data[magic.start() :]
        size = zstd.ZSTD_findFrameCompressedSize(rest, ctypes.c_size_t(len(rest)))
        size = zstd.ZSTD_decompress(
            out, ctypes.c_size_t(len(out)), rest, ctypes.c_size_t(max(size, 0))
        )
        yield ctypes.string_at(out, max(size, 0))


def unpacked(data):
    """A file's bytes, and all that is compressed in them."""
    blocks = re.findall(rb'<script type="text/plain" id="data-\w+">([^<]*)', data)
    parts = [data, *decompressed(data), *(zlib.decompress(base64.b64decode(b)) for b in blocks)]
    return b"".join([*parts, gzip.decompress(data) if data.startswith(b"\x1f\x8b") else b""])


@pytest.fixture(scope="module")
def sleeper(shared):
    """Fills the store with kernel stacks, copied stacks, generated code and collections."""
    environment = {"CANARY": CANARY * 9, "LD_LIBRARY_PATH": str(shared.root)}
    shared.public(workload("libfirst.so"))
    shared.run(workload("scenes"), "kernel", 0.1, uid=ALICE, env=environment)
    jit = FakeJit(shared, uid=ALICE, env=environment)
    address = jit.emit()
    PerfMap(jit).load(address, b"generated")
    jit.call(0.05, address)
    wait_until(lambda: shared.status()["finished_by_daemon"], "a stack was copied")
    assert "generated" in jit.callees()
    collects = "import gc; print(flush=True); input(); gc.collect(); print(flush=True); input()"
    python = shared.spawn(
        PYTHON, "-c", collects, uid=ALICE, env=environment, stdin=PIPE, stdout=PIPE, bufsize=0
    )
    python.stdout.readline()
    shared.command("attach", "--gc", python.pid, uid=ALICE)
    python.stdin.write(b"\n")
    python.stdout.readline()
    return python.pid


def test_the_search_finds_each_spelling(secrets_in):
    at = find_kernel_code().start + 0x123
    varint = bytes(at >> shift & 0x7F | 0x80 for shift in range(0, 63, 7)) + b"\x01"
    for data in (b"%x" % at, b"%d" % at, b"%d" % (at - 2**64), varint, at.to_bytes(8, "little")):
        assert hex(at) in secrets_in(b"(" + data + b")")


@pytest.mark.usefixtures("sleeper")
def test_the_store(shared, secrets_in):
    files = [path for path in (shared.dir / "store").rglob("*") if path.is_file()]
    stored = b"".join(unpacked(path.read_bytes()) for path in files)
    assert b"vfs_read" in stored
    assert not secrets_in(stored)


@pytest.mark.usefixtures("sleeper")
@pytest.mark.parametrize("uid", [0, ALICE])
def test_every_export(shared, secrets_in, uid):
    formats = ("json", "folded", "html", "pprof", "speedscope")
    commands = [["report", "--format", name] for name in formats]
    commands += [["report", "--threshold", 0, *view] for view in ([], ["--tree"], ["--by", "line"])]
    saved = shared.work / f"saved-{uid}"
    for command in (*commands, ["ctl", "dump"], ["ctl", "dump", "--with-code"]):
        shared.command(*command, "--all", "-o", saved, uid=uid)
        data = unpacked(saved.read_bytes())
        assert b"scene_kernel" in data, command
        assert uid or b"vfs_read" in data, command
        assert not secrets_in(data), command

    trace = shared.command("report", "--all", "--format", "trace", uid=uid).stdout
    assert json.loads(trace)["traceEvents"]
    assert not secrets_in(trace.encode())

    shared.command("ctl", "dump", "--all", "--elf", f"elf-{uid}", uid=uid)
    [elf] = (path.read_bytes() for path in (shared.work / f"elf-{uid}").iterdir())
    assert b"generated" in elf
    assert not secrets_in(elf)


@pytest.mark.parametrize("uid", [0, ALICE])
def test_present_stacks(shared, secrets_in, sleeper, uid):
    shown = shared.command("ctl", "stack", sleeper, "--format", "json", uid=uid).stdout
    assert "<module>" in shown
    assert not secrets_in(shown.encode())
