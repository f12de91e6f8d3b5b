"""split.py SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in three functions."""

import math
import sys
import time

ROUND_SECONDS = 0.1037  # many sampling periods long, and no multiple of one
STEPS = 5000


def spin(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(STEPS):
            pass


def burn_50(round_seconds: float) -> None:
    spin(round_seconds * 0.5)


def burn_30(round_seconds: float) -> None:
    spin(round_seconds * 0.3)


def burn_20(round_seconds: float) -> None:
    spin(round_seconds * 0.2)


def run_rounds(seconds: float) -> None:
    rounds = math.ceil(seconds / ROUND_SECONDS)
    for _ in range(rounds):
        burn_50(seconds / rounds)
        burn_30(seconds / rounds)
        burn_20(seconds / rounds)


run_rounds(float(sys.argv[1]))
