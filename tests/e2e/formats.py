"""The bytes by which runtimes name code, written from each format's description."""

import struct
import time
from collections.abc import Iterable

from arch import x86_64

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
    rules = ((*rule, -8, 0, 0, CFA_SP, 0) for rule in x86_64.adjusted_rules(code))
    return attribute(UNWIND, rows("<IihhhBB", rules))


def dump_header(pid: int, flags: int = 0, timestamp: int = 0) -> bytes:
    fields = (DUMP_MAGIC, 1, 40, x86_64.ELF_MACHINE, 0, pid, timestamp or time.monotonic_ns())
    return struct.pack("<6IQQ", *fields, flags)


def dump_record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IIQ", kind, 16 + len(body), time.monotonic_ns()) + body


def dump_load(pid: int, address: int, code: bytes, name: bytes, index: int) -> bytes:
    fields = struct.pack("<IIQQQQ", pid, pid, address, address, len(code), index)
    return dump_record(DUMP_LOAD, fields + name + b"\0" + code)


def dump_move(pid: int, old: int, new: int, size: int, index: int) -> bytes:
    return dump_record(DUMP_MOVE, struct.pack("<IIQQQQQ", pid, pid, new, old, new, size, index))


def dump_unwinding(code: bytes) -> bytes:
    frames, header = x86_64.eh_frame(code)
    sizes = struct.pack("<QQQ", len(frames + header), len(header), 0)
    return dump_record(DUMP_UNWINDING, sizes + frames + header)
