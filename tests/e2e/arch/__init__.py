"""The fake JIT's code for this machine.

Each function is `void f(uint64_t steps, function *callees)`. A leaf counts down `steps`; a caller
calls the first of `callees` with the rest.
"""

import platform

if platform.machine() == "aarch64":
    from arch.aarch64 import *  # noqa: F403
else:
    from arch.x86_64 import *  # noqa: F403
