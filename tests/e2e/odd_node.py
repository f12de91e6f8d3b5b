"""A Node that runs as usual, but that the daemon refuses to read from outside."""

import re
import shutil
import subprocess
from pathlib import Path

SYSTEM_NODE = Path("/usr/bin/node")


def patch_constant(binary, symbol, value):
    symbols = subprocess.check_output(["nm", "-D", binary], text=True)
    address = int(re.search(rf"^(\w+) . {symbol}$", symbols, re.M)[1], 16)
    segments = subprocess.check_output(["readelf", "-lW", binary], text=True)
    for row in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", segments):
        offset, start, size = (int(number, 16) for number in row)
        if start <= address < start + size:
            with binary.open("r+b") as file:
                file.seek(offset + address - start)
                file.write(value.to_bytes(4, "little"))


def odd_node(session):
    """It claims to compress its pointers."""
    odd = session.work / "node"
    library = re.search(r"/\S*libnode\S*", subprocess.check_output(["ldd", SYSTEM_NODE], text=True))
    if library:
        engine = Path(shutil.copy(library[0], session.work))
        odd.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={session.work} exec {SYSTEM_NODE} "$@"\n')
        odd.chmod(0o755)
    else:
        engine = Path(shutil.copy(SYSTEM_NODE, odd))
    patch_constant(engine, "v8dbg_TaggedSize", 4)
    return odd
