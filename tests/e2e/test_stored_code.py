"""The machine code that the store keeps, as binutils and gdb read it from `dump --elf`."""

import re
import struct
import subprocess

import formats
import pytest
from arch import ADJUSTED_LEAF, COUNTDOWN, LEAF
from fakejit import RW, FakeJit, Jitdump, Library, PerfMap, Socket
from harness import strings

USER, OTHER = 61001, 61002
LAYER = 1 << 48
PADDED_LEAF = LEAF + b"secret"


def tool(*argv):
    done = subprocess.run(strings(argv), capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def dump(daemon, pid, *selection, **options):
    daemon.command("ctl", "dump", *(selection or ["--pid", pid]), "--elf", "code", **options)
    return daemon.work / "code" / f"jit-{pid}.elf"


def functions(elf):
    """Each symbol's address and bytes, as objdump shows them."""
    found = {}
    listing = tool("objdump", "-dzw", elf)
    for address, name, body in re.findall(r"^(\w+) <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE):
        code = "".join(line.split("\t")[1] for line in body.splitlines())
        found[name] = (int(address, 16), bytes.fromhex(code))
    return found


def has_no_code(daemon, *selection, **options):
    done = daemon.command("ctl", "dump", *selection, "--elf", "none", check=False, **options)
    return done.returncode == 1 and "no generated code" in done.stderr


def run(jit, names, name, code=LEAF, address=None):
    address = jit.emit(code, address)
    names.load(address, name, code)
    jit.call(0.05, address)
    return address


@pytest.mark.parametrize("source", [Socket, Library, Jitdump, PerfMap])
def test_reused_address_outlives_the_process(daemon, source):
    jit = FakeJit(daemon)
    names = source(jit)
    address = run(jit, names, b"first")
    names.load(jit.emit(), b"never sampled")
    jit.stacks()
    run(jit, names, b"second", PADDED_LEAF, address)
    jit.stacks()
    jit.end()
    elf = dump(daemon, jit.pid)
    assert functions(elf) == {"first": (address, LEAF), "second": (address + LAYER, PADDED_LEAF)}
    assert elf.stat().st_mode & 0o777 == 0o600


def test_code_that_was_overwritten_before_it_was_read_is_not_kept(daemon):
    jit = FakeJit(daemon)
    names = Library(jit)
    with daemon.paused():
        address = run(jit, names, b"first")
        run(jit, names, b"second", PADDED_LEAF, address)
    assert functions(dump(daemon, jit.pid)) == {"second": (address, PADDED_LEAF)}
    assert daemon.status()["events"]["code_not_kept"]


def test_dump_that_is_written_only_at_exit(daemon):
    jit = FakeJit(daemon)
    names = Jitdump(jit)
    address = jit.emit()
    record = names.encode(address, b"late")
    jit.call(0.05, address)
    jit.stacks()
    names.write(record)
    jit.end()
    assert functions(dump(daemon, jit.pid)) == {"late": (address, LEAF)}


def test_lines_and_inlining(daemon):
    jit = FakeJit(daemon)
    inlinee = struct.pack("<II", 0, 12) + formats.wire_owner(b"inner", b"lib.x", 40)
    details = formats.wire_owner(b"outer\x1b", b"app.x", 10)
    details += formats.attribute(formats.BYTES, LEAF) + formats.attribute(formats.INLINEE, inlinee)
    lines = [(1, 11, 0), (4, 4000, 1), (9, 13, 0)]
    details += formats.attribute(formats.LINES, formats.rows("<III", lines))
    names, address = Socket(jit), jit.emit()
    with daemon.paused():
        for _ in range(2):
            names.write(names.encode(address, b"", LEAF, details))
            jit.call(0.05, address)
        jit.emit(ADJUSTED_LEAF, address)
    elf = dump(daemon, jit.pid)

    outer = r"outer\x1b"
    assert functions(elf) == {outer: (address, LEAF), f"{outer}.2": (address + LAYER, LEAF)}
    for start in (address, address + LAYER):
        places = tool("addr2line", "-fi", "-e", elf, *(hex(start + at) for at in (0, 5, 9))).split()
        inlined = ["inner", "lib.x:4000", outer, "app.x:12"]
        assert places == [outer, "app.x:10", *inlined, outer, "app.x:13"]
        questions = [f"--eval-command={ask}{start + 4:#x}" for ask in ("info line *", "x/i ")]
        said = tool("gdb", "-nx", "-batch", *questions, elf)
        assert 'Line 4000 of "lib.x"' in said
        assert re.search(COUNTDOWN, said)
    tool("readelf", "--all", "--debug-dump", elf)


def test_only_its_owner_gets_it_and_only_by_asking(daemon):
    jit = FakeJit(daemon, uid=USER)
    run(jit, Socket(jit), b"private", PADDED_LEAF)
    assert "private" in functions(dump(daemon, jit.pid, uid=USER))
    assert has_no_code(daemon, "--all", uid=OTHER)

    daemon.command("ctl", "dump", "--all", "-o", "plain.data")
    daemon.command("ctl", "dump", "--all", "-o", "whole.data", "--with-code")
    assert has_no_code(daemon, "plain.data")
    assert functions(dump(daemon, jit.pid, "whole.data"))["private"][1] == PADDED_LEAF

    daemon.command("ctl", "reset", "--pid", jit.pid)
    assert has_no_code(daemon, "--all")


def test_a_map_cannot_have_data_stored(daemon):
    jit = FakeJit(daemon)
    address = jit.map(size=8192)
    jit.emit(address=address)
    jit.ask("mprotect", address + 4096, 4096, RW)
    PerfMap(jit).write(formats.map_line(address, 8192, b"too long"))
    jit.call(0.05, address)
    assert "too long" in jit.callees()
    assert has_no_code(daemon, "--all")
