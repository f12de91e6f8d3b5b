"""Usage: counting.py LIBJITPROF. Runs each line of its input as Python, and answers "done".

It stands for a JIT with block counters, and increments them itself.
"""

import ctypes
import os
import sys
from typing import Any

library = ctypes.CDLL(sys.argv[1])
arrays: dict[str, Any] = {}


class Counted(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("script", ctypes.c_char_p),
        ("line", ctypes.c_uint32),
        ("column", ctypes.c_uint32),
        ("tier", ctypes.c_uint32),
        ("variant", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("blocks", ctypes.c_void_p),
        ("schedule", ctypes.c_char_p),
        ("listing", ctypes.c_char_p),
    )


def add(name: str, *counts: int) -> None:
    for block, count in enumerate(counts):
        arrays[name][block] += count


def new(name: str, *counts: int, **texts: bytes) -> None:
    array = arrays[name] = ctypes.POINTER(ctypes.c_uint64)()
    what = Counted(ctypes.sizeof(Counted), name.encode(), **texts)
    assert library.jitprof_counters_new(ctypes.c_size_t(len(counts)), ctypes.byref(array)) == 0
    assert library.jitprof_counters_describe(array, ctypes.byref(what)) == 0
    add(name, *counts)


def zero(name: str) -> None:
    assert library.jitprof_counters_zero(arrays[name]) == 0


def free(name: str) -> None:
    assert library.jitprof_counters_free(arrays.pop(name)) == 0


def in_child(name: str, *counts: int) -> None:
    if not os.fork():
        add(name, *counts)
        os._exit(0)
    os.wait()


for line in sys.stdin:
    exec(line)
    print("done", flush=True)
