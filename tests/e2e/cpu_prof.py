"""Own time by function, from `node --cpu-prof` and from jitprof's stacks counted the same way."""

import json
import math
import re
from collections import Counter
from itertools import takewhile

FUNCTION = re.compile(r"(.*) \((.*?):(\d+)(:\d+)?\)$")
# V8's profiler charges the first to no function, and has stopped by the second.
UNCHARGED = re.compile(r"Heap::CollectGarbage|RunAtExitCallbacks")
# What interrupts the thread: the kernel, and the signal of V8's profiler.
INTERRUPTION = re.compile(r"asm_|__restore_rt")
# The builtins that keep no frame.
STUB = re.compile(r"Builtins_(\w*IC|\w+_Baseline|RecordWrite|Call_|CallFunction_|ToBoolean)")


def by_cpu_profile(text, script):
    """Samples by innermost JavaScript function, as (name, line), if that is of `script`."""
    profile = json.loads(text)
    owners = {}
    for node in profile["nodes"]:
        call = node["callFrame"]
        if call["url"]:
            function = call["functionName"], call["lineNumber"] + 1
            owners[node["id"]] = function if call["url"].endswith(script) else None
        owners.update(dict.fromkeys(node.get("children", ()), owners.get(node["id"])))
    return Counter(filter(None, map(owners.get, profile["samples"])))


def by_stacks(stacks, script, frequency):
    """The same. In a stub, V8's profiler skips the function that called it."""
    samples = Counter()
    for stack in stacks:
        frames = list(takewhile(lambda name: not INTERRUPTION.match(name), stack.frames))
        if UNCHARGED.search(" ".join(frames)):
            continue
        if len(frames) > 2 and STUB.match(frames[-1]) and FUNCTION.match(frames[-2]):
            del frames[-2:]
        found = (FUNCTION.match(name) for name in reversed(frames))
        last = next(filter(None, found), None)
        if last and last[2].endswith(script):
            name = "" if last[1] in ("(anonymous)", "(top level)") else last[1]
            samples[name, int(last[3])] += round(stack.seconds * frequency)
    return samples


def top(samples, count=20):
    return {function for function, _ in samples.most_common(count)}


def disagreements(ours, theirs):
    """Of either's top 20, those whose shares lie further apart than 0.3 points and chance."""
    n, m = ours.total(), theirs.total()

    def disagrees(function):
        pooled = (ours[function] + theirs[function]) / (n + m)
        error = math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
        return abs(ours[function] / n - theirs[function] / m) > 0.003 + 4 * error

    return {f: (ours[f] / n, theirs[f] / m) for f in top(ours) | top(theirs) if disagrees(f)}
