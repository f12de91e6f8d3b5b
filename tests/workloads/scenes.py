"""scenes.py SCENE [ARGUMENT]: repeats a scene whose stacks are known, until its input is closed."""

import asyncio
import ctypes
import hashlib
import mmap
import os
import random
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator

SLICE = 0.0103  # seconds; several sampling periods long, and no multiple of one
IDLE_THREADS = 200
Scene = Callable[[], object]


def spin(seconds: float = SLICE) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def repeat(scene: Scene) -> None:
    while not select.select([sys.stdin], [], [], 0)[0]:
        scene()


def lines() -> None:
    spin(1.5 * SLICE)  # line of 50
    spin(0.9 * SLICE)  # line of 30
    for _ in range(2):
        spin(0.3 * SLICE)  # line of 20


class Order:
    def __init__(self, number: int) -> None:
        self.number = number

    def compare(self, _left: int, _right: int) -> int:
        ctypes.CDLL(sys.argv[2]).plugin_run(ctypes.c_double(SLICE))
        return 0


def through_c() -> None:
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, comparison(Order(0).compare))


def without_gil() -> None:
    ctypes.CDLL(sys.argv[2]).plugin_run(ctypes.c_double(SLICE))


def machine_code() -> None:
    """Calls the function that the argument gives in hex, until killed."""
    page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex(sys.argv[2]))
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    ctypes.CFUNCTYPE(None, ctypes.c_uint64)(address)(1 << 62)


def brief_thread() -> None:
    spin()


def threads() -> None:
    for _ in range(IDLE_THREADS + 1 - threading.active_count()):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    pair = [threading.Thread(target=target) for target in (without_gil, brief_thread)]
    for thread in pair:
        thread.start()
    spin()
    for thread in pair:
        thread.join()


def producer() -> Iterator[None]:
    yield spin()


def delegator() -> Iterator[None]:
    yield from producer()


async def inner_task() -> None:
    await asyncio.sleep(0)
    spin()


async def outer_task() -> None:
    await inner_task()


def suspended() -> None:
    list(delegator())
    asyncio.run(outer_task())


def numbers() -> Iterator[int]:
    yield from range(3)


def leaf(number: int) -> int:
    return Order(number).number


def branch(_: int) -> int:
    return sum(map(leaf, numbers()))


def calls() -> int:
    """Does little but enter and leave frames."""
    return sum(map(branch, range(5000)))


def größe() -> None:
    spin()


def 計算() -> None:
    spin()


class Path(str):
    """Keeps its characters apart from its header."""


RENAMED = [
    type(spin)(größe.__code__.replace(co_qualname=name, co_filename=file), globals())
    for name, file in [
        ("snake_🐍", "/żółw.py"),
        ("a;b", Path("/subclass.py")),
        ("long_" * 200, "/byte_\udcff.py"),
    ]
]
LAMBDAS = [lambda: spin(), lambda: spin()]


def names() -> None:
    for function in (größe, 計算, *RENAMED, *LAMBDAS):
        function()


def make_and_run(lane: str) -> None:
    serial = random.randrange(1000, 10000)
    source = f"def {lane}_{serial}(seconds): spin(seconds)"
    space = {"spin": spin}
    exec(compile(source, f"<{lane} {serial}>", "exec"), space)
    space.pop(f"{lane}_{serial}")(random.choice([0.1, 0.1, 0.1, 0.1, 0.5, 6]) * SLICE)


def east() -> None:
    make_and_run("east")


def west() -> None:
    make_and_run("west")


def churn() -> None:
    """Each function is freed before the next, which differs in nothing but its names, is made."""
    random.choice([east, west])()


def in_child() -> None:
    spin(30 * SLICE)


def forks() -> None:
    if not os.fork():
        in_child()
        os._exit(0)
    spin()
    os.wait()


def descend(depth: int) -> None:
    return descend(depth - 1) if depth else spin()


def deep() -> None:
    sys.setrecursionlimit(100_000)
    descend(int(sys.argv[2]))


def subinterpreter() -> None:
    source = "def guest():\n for _ in range(3_000_000): pass\nguest()"
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    if len(module.list_all()) == 1:
        subinterpreter.guest = module.create()
    module.run_string(subinterpreter.guest, source)


def digest() -> None:
    text = b""
    for number in range(200):
        text = hashlib.sha256(text + str(branch(number)).encode()).digest()
    print(text.hex(), flush=True)


repeat(globals()[sys.argv[1]])
