"""waiters.py COUNT [spin]: threads that wait for a lock below known functions."""

import sys
import threading
import time

held = threading.Lock()


def wait_for_lock(_: int) -> bool:
    return held.acquire()  # blocks


def through_c() -> None:
    sorted([0], key=wait_for_lock)  # calls wait_for_lock


def keep_spinning() -> None:
    while True:
        pass


def main() -> None:
    held.acquire()
    for _ in range(int(sys.argv[1])):
        threading.Thread(target=through_c).start()
    print("started", flush=True)
    if "spin" in sys.argv:
        keep_spinning()
    time.sleep(1e6)


main()
