/* Nearly all of its time is on the line marked HOT, which is inlined into two loops. */
#include <stdio.h>
#include <stdlib.h>

static inline unsigned scramble(unsigned x, unsigned m) {
    return x * 31 % m * 37 % m * 41 % m * 43 % m; // HOT
}

__attribute__((noipa)) static unsigned pick(unsigned kind, unsigned x) {
    switch (kind) {
    case 0:
        return x + 11;
    case 1:
        return x ^ 22;
    case 2:
        return x * 33;
    case 3:
        return x | 44;
    case 4:
        return x - 55;
    case 5:
        return x / 66;
    default:
        return x;
    }
}

__attribute__((noipa)) static unsigned work(unsigned rounds, unsigned x, unsigned m) {
    for (unsigned round = 0; round < rounds; round++) {
        x = pick(round & 7, x);
        for (unsigned i = 0; i < 200; i++)
            x = scramble(x + 1, m);
    }
    return x;
}

__attribute__((noipa)) static unsigned choose(unsigned rounds, unsigned x) {
    for (unsigned round = 0; round < rounds; round++)
        x = pick(x % 7, x + round);
    return x;
}

int main(int argc, char **argv) {
    printf("%u\n", work(100000, 1, 1000002 + (unsigned)argc) + choose(15000000, 1));
    return EXIT_SUCCESS;
}
