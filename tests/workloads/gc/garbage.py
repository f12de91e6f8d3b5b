"""Makes cycles for each number on standard input, and prints the generations that it collected.

"fork" goes on in a child, which prints its pid.
"""

import gc
import os
import sys

seen: list[int] = []


class Meddler:
    """Asks for a collection in the middle of one, which CPython refuses."""

    def __init__(self) -> None:
        self.itself = self

    def __del__(self) -> None:
        gc.collect()


def note(phase: str, info: dict[str, int]) -> None:
    if phase == "stop":
        seen.append(info["generation"])


def churn(count: int) -> None:
    for _ in range(count):
        cycle: list[object] = []
        cycle.append(cycle)


def collect_all() -> None:
    Meddler()
    gc.collect()


def main() -> None:
    gc.set_threshold(500)
    gc.disable()
    gc.callbacks.append(note)
    print("ready", flush=True)
    while line := sys.stdin.readline():
        if line == "fork\n":
            if os.fork():
                os.wait()
                break
            print(os.getpid(), flush=True)
            continue
        gc.enable()
        churn(int(line))
        collect_all()
        gc.disable()
        print(*seen, flush=True)
        seen.clear()


main()
