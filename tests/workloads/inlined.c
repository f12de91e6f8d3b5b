/*
 * inlined SECONDS: spends half of its CPU time in stir() inlined into host(), and half in a call of
 * stir() itself. mix() is inlined into both. It is C++ too, and then they are in namespaces.
 */
#include <stdlib.h>

#include "inlined.h"
#include "spin.h"

static volatile unsigned sink, divisor = 3;

#ifdef __cplusplus
namespace kitchen {
namespace {
#endif

static inline __attribute__((always_inline)) int is_before(double end) {
    return cpu_seconds() < end;
}

static inline __attribute__((always_inline)) void stir(double seconds) {
    for (double end = cpu_seconds() + seconds; is_before(end);)
        sink = mix(sink, divisor); /* CALLS MIX */
}

static void (*volatile stir_apart)(double) = stir;

/* With a constant argument, GCC makes a clone of it. */
static __attribute__((noinline)) void host(double seconds, unsigned parts) {
    stir(seconds / parts); /* CALLS STIR */
    KEEP_FRAME();
}

#ifdef __cplusplus
}
}
using namespace kitchen;
#endif

int main(int argc, char **argv) {
    double seconds = strtod(argv[1], NULL);

    host(seconds, 2); /* CALLS HOST */
    stir_apart(seconds / 2);
    return EXIT_SUCCESS;
}
