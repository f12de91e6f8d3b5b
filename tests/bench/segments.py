"""A store's segment files, by docs/format.md: what their bytes are spent on, and later copies."""

import ctypes
import itertools
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SEGMENT_HEADER_SIZE = 24
BLOCK = struct.Struct("<HHIIIQQQII")
WALL_OFFSET, HASH = 32, 44  # places in a block's header
SAMPLES, RECORDS, CODE = 3, 6, 1
PARTS = {1: "names", 2: "stacks", SAMPLES: "samples", 4: "names"}
MACHINE_CODE = "machine code"


@dataclass(frozen=True)
class Block:
    place: int
    type: int
    flags: int
    size: int
    rows: int
    wall_offset: int

    @property
    def part(self) -> str:
        is_code = (self.type, self.flags) == (RECORDS, CODE)
        return MACHINE_CODE if is_code else PARTS.get(self.type, "other records")


def blocks(data: bytes) -> Iterator[Block]:
    place = SEGMENT_HEADER_SIZE
    while place < len(data):
        kind, flags, stored, _, rows, _, _, wall_offset, *_ = BLOCK.unpack_from(data, place)
        yield Block(place, kind, flags, BLOCK.size + stored, rows, wall_offset)
        place += BLOCK.size + stored


def folder(session_dir: Path) -> Path:
    """Root's."""
    return session_dir / "store/segments/0"


def span(segment: Path) -> tuple[int, int]:
    first, last = segment.name.split(".")[2].split("-")
    return int(first), int(last)


def whole_span(store: Path) -> tuple[int, int]:
    times = [time for segment in store.iterdir() for time in span(segment)]
    return min(times), max(times)


def bytes_per_sample(store: Path) -> dict[str, float]:
    sizes: Counter[str] = Counter()
    samples = 0
    for segment in store.iterdir():
        for block in blocks(segment.read_bytes()):
            sizes[block.part] += block.size
            samples += block.rows
    return {part: size / samples for part, size in sizes.items()}


def shifted(data: bytes, nanoseconds: int) -> bytes:
    xxh32 = ctypes.CDLL("libxxhash.so.0").XXH32
    xxh32.restype = ctypes.c_uint32
    copy = bytearray(data)
    for block in blocks(data):
        if block.type in (SAMPLES, RECORDS):
            offset = (block.wall_offset + nanoseconds) % 2**64
            struct.pack_into("<Q", copy, block.place + WALL_OFFSET, offset)
            header = bytes(copy[block.place : block.place + HASH])
            struct.pack_into("<I", copy, block.place + HASH, xxh32(header, HASH, 0))
    return bytes(copy)


def fill(store: Path, recording: Path, size: int) -> None:
    """Copies the recording again and again, each copy ending where the last began."""
    first, last = whole_span(recording)
    store.mkdir(parents=True)
    serial = 10**9
    for copy in itertools.count():
        shift = -copy * (last - first + 1)
        for segment in sorted(recording.iterdir(), key=span, reverse=True):
            size -= segment.stat().st_size
            if size < 0:
                return
            serial -= 1
            times = "-".join(str(time + shift) for time in span(segment))
            name = f"{serial}-0.always.{times}.samples"
            (store / name).write_bytes(shifted(segment.read_bytes(), shift))
