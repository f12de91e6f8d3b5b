"""Reads pprof profiles with `go tool pprof`, and protocol buffers by their wire format."""

import gzip
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import MissingError, strings

# Later releases compile the tool on first use, which takes a minute.
GO = Path("/usr/lib/go-1.19/bin/go")


def find_go():
    if not GO.exists():
        raise MissingError(f"{GO} is missing; tools/test installs it")
    return GO


def go_tool(*arguments):
    argv = strings([find_go(), "tool", "pprof", *arguments])
    done = subprocess.run(argv, env={"HOME": "/nonexistent"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def top(path, unit, *options):
    """The self and total weights by name, as pprof adds them up."""
    text = go_tool("-top", "-nodefraction=0", f"-unit={unit}", *options, path)
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*)$", text, re.MULTILINE)
    return {name: (int(own), int(total)) for own, total, name in rows}


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data):
    """The values of each field number: integers and bytes."""
    found, at = defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = (8, at) if key & 7 == 1 else varint(data, at)
        assert key & 7 in (0, 1, 2)
        if key & 7:
            value, at = data[at : at + value], at + value
        found[key >> 3].append(value)
    return found


def packed(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


@dataclass
class Sample:
    frames: list[str]  # outermost first
    count: int
    weight: int


def parse(compressed):
    """The time and the samples of a profile."""
    profile = fields(gzip.decompress(compressed))
    functions = {f[1][0]: profile[6][f[2][0]].decode() for f in map(fields, profile[5])}
    locations = {
        location[1][0]: [functions[fields(line)[1][0]] for line in location[4]]
        for location in map(fields, profile[4])
    }
    samples = []
    for sample in map(fields, profile[2]):
        frames = [name for place in packed(sample[1][0]) for name in locations[place]]
        samples.append(Sample(frames[::-1], *packed(sample[2][0])))
    return profile[9][0], samples
