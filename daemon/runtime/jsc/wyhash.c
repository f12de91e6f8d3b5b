#include "daemon/runtime/jsc/wyhash.h"

#include <string.h>

#define LANE 16
#define LANES 3

static const uint64_t secret[] = {0xa0761d6478bd642f, 0xe7037ed1a0b428db, 0x8ebc6af09c88c6e3,
                                  0x589965cc75374cc3};

static uint64_t load(const char *text, size_t size) {
    uint64_t value = 0;

    memcpy(&value, text, size);
    return value;
}

static uint64_t mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t absorb(uint64_t state, const char *text, uint64_t key) {
    return mix(load(text, 8) ^ key, load(text + 8, 8) ^ state);
}

uint64_t wyhash(const char *text, size_t length) {
    const char *end = text + length;
    uint64_t state = mix(secret[0], secret[1]);
    uint64_t lanes[LANES] = {state, state, state};
    uint64_t a = 0, b = 0;

    if (length > LANE) {
        while (end - text > (ptrdiff_t)LANES * LANE)
            for (int i = 0; i < LANES; i++, text += LANE)
                lanes[i] = absorb(lanes[i], text, secret[i + 1]);
        for (state = lanes[0] ^ lanes[1] ^ lanes[2]; end - text > LANE; text += LANE)
            state = absorb(state, text, secret[1]);
        a = load(end - LANE, 8);
        b = load(end - 8, 8);
    } else if (length >= 4) {
        size_t step = length / 8 * 4;

        a = load(text, 4) << 32 | load(text + step, 4);
        b = load(end - 4, 4) << 32 | load(end - 4 - step, 4);
    } else if (length) {
        a = load(text, 1) << 16 | load(text + length / 2, 1) << 8 | load(end - 1, 1);
    }

    unsigned __int128 product = (unsigned __int128)(a ^ secret[1]) * (b ^ state);
    return mix((uint64_t)product ^ secret[0] ^ length, (uint64_t)(product >> 64) ^ secret[1]);
}
