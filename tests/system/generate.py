"""Runs in a guest, beside its daemon: has the fake JIT name code in each way, and run it."""

import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
from arch import ADJUSTED_CALLER, ADJUSTED_LEAF, CALLER, FRAMELESS_LEAF, LEAF
from fakejit import FakeJit, Jitdump, PerfMap, Socket

SECONDS = 0.5


class Service:
    """What the fake JIT needs of a session."""

    dir = Path("/run/jitprof")

    def spawn(self, *argv, **options):
        return subprocess.Popen(argv, **options)


for source in (PerfMap, Jitdump, Socket):
    jit = FakeJit(Service())
    names = source(jit)

    def load(name, code, jit=jit, names=names):
        address = jit.emit(code)
        how = names.load_with_rules if name.startswith("ruled") else names.load
        how(address, f"{type(names).__name__}_{name}".encode(), code)
        return address

    ruled = []
    if source is not PerfMap:
        ruled = [load("ruled_caller", ADJUSTED_CALLER), load("ruled", ADJUSTED_LEAF)]
        jit.call(SECONDS, *ruled)
    caller, bridge = load("caller", CALLER), jit.ask("bridge")
    jit.call(SECONDS, caller, bridge, caller, load("framed", LEAF))
    jit.call(SECONDS, caller, load("frameless", FRAMELESS_LEAF))
    # An emulated daemon may be slower than the process.
    subprocess.run(["jitprof-report", "--pid", str(jit.pid)], stdout=subprocess.DEVNULL, check=True)
    if ruled:
        jit.call(SECONDS, *ruled)
    jit.end()
