"""As blocking.c's scenes `known` and `deadlock`."""

import json
import sys
import threading
import time
from pathlib import Path

locks = [threading.Lock(), threading.Lock()]
both = threading.Barrier(2)


def blocked() -> float:
    queued = int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    return time.monotonic() - time.thread_time() - queued


def nap() -> None:
    time.sleep(0.025)


def wait_for_lock(which: int) -> None:
    locks[which].acquire()


def hold() -> None:
    with locks[0]:
        both.wait()
        time.sleep(0.6)


def known() -> None:
    print("started", flush=True)
    sys.stdin.readline()
    start = blocked()
    for _ in range(20):
        nap()
    napped = blocked() - start
    threading.Thread(target=hold).start()
    both.wait()
    start = blocked()
    wait_for_lock(0)
    print(json.dumps({"nap": napped, "wait_for_lock": blocked() - start}), flush=True)


def embrace(which: int) -> None:
    locks[which].acquire()
    if both.wait():
        print("started", flush=True)
    wait_for_lock(1 - which)


if sys.argv[1] == "known":
    known()
else:
    threading.Thread(target=embrace, args=[0]).start()
    embrace(1)
