"""The bytes by which runtimes name code, written from each format's description."""

import struct
import time
from collections.abc import Iterable

import arch

WIRE_LOAD, WIRE_MOVE, WIRE_UNLOAD = 1, 2, 3
NAME, SCRIPT, LINE, COLUMN, TIER, VARIANT, OSR, BYTES, LINES, INLINEE, UNWIND = range(1, 12)
INTERPRETED, BASELINE, OPTIMIZED = 1, 2, 3
CFA_SP = 1

DUMP_MAGIC = 0x4A695444
DUMP_LOAD, DUMP_MOVE, DUMP_UNWINDING = 0, 1, 4
DUMP_FLAG_TSC = 1


def map_line(address: int, size: int, name: bytes) -> bytes:
    return b"%x %x %s\n" % (address, size, name)


def wire_record(kind: int, body: bytes) -> bytes:
    return struct.pack("<BBHI", 1, kind, 0, 8 + len(body)) + body


def wire_timed(kind: int, first: int, second: int, attributes: bytes = b"") -> bytes:
    return wire_record(kind, struct.pack("<QQQ", time.monotonic_ns(), first, second) + attributes)


def attribute(tag: int, value: bytes) -> bytes:
    return struct.pack("<BI", tag, len(value)) + value


def rows(layout: str, values: Iterable[tuple[int, ...]]) -> bytes:
    return b"".join(struct.pack(layout, *row) for row in values)


def wire_owner(name: bytes, script: bytes = b"", line: int = 0, column: int = 0) -> bytes:
    place = attribute(LINE, struct.pack("<I", line)) + attribute(COLUMN, struct.pack("<I", column))
    return attribute(NAME, name) + attribute(SCRIPT, script) + place


def wire_unwind(code: bytes) -> bytes:
    rules = ((*rule, 0, 0, CFA_SP, 0) for rule in arch.adjusted_rules(code))
    return attribute(UNWIND, rows("<IihhhBB", rules))


def dump_header(pid: int, flags: int = 0, timestamp: int = 0) -> bytes:
    fields = (DUMP_MAGIC, 1, 40, arch.ELF_MACHINE, 0, pid, timestamp or time.monotonic_ns())
    return struct.pack("<6IQQ", *fields, flags)


def dump_record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IIQ", kind, 16 + len(body), time.monotonic_ns()) + body


def dump_load(pid: int, address: int, code: bytes, name: bytes, index: int) -> bytes:
    fields = struct.pack("<IIQQQQ", pid, pid, address, address, len(code), index)
    return dump_record(DUMP_LOAD, fields + name + b"\0" + code)


def dump_move(pid: int, old: int, new: int, size: int, index: int) -> bytes:
    return dump_record(DUMP_MOVE, struct.pack("<IIQQQQQ", pid, pid, new, old, new, size, index))


def eh_frame(code: bytes) -> tuple[bytes, bytes]:
    """.eh_frame and .eh_frame_hdr of ADJUSTED code, placed behind it as perf places them."""
    same_value, def_cfa, def_cfa_offset, advance_loc, offset = 0x08, 0x0C, 0x0E, 0x40, 0x80
    pcrel_sdata4, udata4, datarel_sdata4 = 0x1B, 0x03, 0x3B
    column = arch.RETURN_ADDRESS

    def entry(body: bytes) -> bytes:
        body += bytes(-(len(body) + 4) % 8)
        return struct.pack("<I", len(body)) + body

    factors = bytes([1, -8 & 0x7F, column, 1, pcrel_sdata4])
    on_entry = bytes([def_cfa, arch.STACK_POINTER, 0])
    cie = entry(struct.pack("<IB", 0, 1) + b"zR\0" + factors + on_entry)

    program, position = b"", 0
    for start, cfa_offset, saved in arch.adjusted_rules(code):
        program += bytes([advance_loc | (start - position), def_cfa_offset, cfa_offset])
        program += bytes([offset | column, saved // -8] if saved else [same_value, column])
        position = start
    behind = len(code) + -len(code) % 8
    fde = struct.pack("<IiIB", len(cie) + 4, -(behind + len(cie) + 8), len(code), 0)
    frames = cie + entry(fde + program)

    table = (-(len(frames) + 4), 1, -(behind + len(frames)), len(cie) - len(frames))
    return frames, struct.pack("<4BiIii", 1, pcrel_sdata4, udata4, datarel_sdata4, *table)


def dump_unwinding(code: bytes) -> bytes:
    frames, header = eh_frame(code)
    sizes = struct.pack("<QQQ", len(frames + header), len(header), 0)
    return dump_record(DUMP_UNWINDING, sizes + frames + header)
