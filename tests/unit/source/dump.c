#include "tests/unit/source/dump.h"

#include <elf.h>

#include "bpf/arch/arch.h"

#include "lib/base/clock.h"
#include "tests/unit/source/followed.h"

enum {
    LOAD = 0,
    MOVE = 1,
    DEBUG_INFO = 2,
    UNWINDING_INFO = 4
};

#define PUT(array, type, ...)                                                                      \
    g_byte_array_append(array, (const uint8_t *)(const type[]){__VA_ARGS__},                       \
                        sizeof((const type[]){__VA_ARGS__}))

GByteArray *dump;
uint64_t dump_time;

static void put_string(GByteArray *array, const char *text) {
    g_byte_array_append(array, (const uint8_t *)text, strlen(text) + 1);
}

static void put_filler(GByteArray *array, size_t size) {
    g_byte_array_set_size(array, array->len + size);
    memset(array->data + array->len - size, 0xcc, size);
}

void dump_setup(void) {
    follow_jitdump();
    dump = g_byte_array_new();
    dump_time = clock_now();
    dump_header();
}

void dump_teardown(void) {
    followed_close();
    g_byte_array_unref(dump);
}

void dump_flush(void) {
    followed_append(dump->data, dump->len);
    g_byte_array_set_size(dump, 0);
}

/* Its time is nonsense, and its flag claims the TSC. */
void dump_header(void) {
    PUT(dump, uint32_t, 0x4a695444, 1, 40, ARCH_ELF_MACHINE, 0, 1);
    PUT(dump, uint64_t, UINT64_MAX, 1);
}

void dump_record(uint32_t type, const void *body, size_t size) {
    PUT(dump, uint32_t, type, 16 + size);
    PUT(dump, uint64_t, dump_time);
    g_byte_array_append(dump, body, size);
}

void dump_load(uint64_t address, uint64_t size, const char *name) {
    g_autoptr(GByteArray) body = g_byte_array_new();

    PUT(body, uint32_t, 1, 1);
    PUT(body, uint64_t, address, address, size, 0);
    put_string(body, name);
    put_filler(body, size);
    dump_record(LOAD, body->data, body->len);
}

void dump_move(uint64_t from, uint64_t to, uint64_t size) {
    const uint64_t body[] = {0, to, from, to, size, 0};

    dump_record(MOVE, body, sizeof(body));
}

void dump_lines(uint64_t address, const struct dump_line *lines) {
    g_autoptr(GByteArray) body = g_byte_array_new();
    size_t count = 0;

    while (lines[count].file)
        count++;
    PUT(body, uint64_t, address, count);
    for (size_t i = 0; i < count; i++) {
        PUT(body, uint64_t, address + lines[i].offset);
        PUT(body, uint32_t, lines[i].line, lines[i].column);
        put_string(body, lines[i].file);
    }
    dump_record(DEBUG_INFO, body->data, body->len);
}

void dump_unwinding(uint64_t code_size) {
    enum {
        CIE_SIZE = 24,
        FDE_SIZE = 24,
        HEADER_SIZE = 20,
        FDE_START_FIELD = CIE_SIZE + 8
    };
    g_autoptr(GByteArray) body = g_byte_array_new();
    uint64_t padded = (code_size + 7) / 8 * 8;

    PUT(body, uint64_t, CIE_SIZE + FDE_SIZE + HEADER_SIZE, HEADER_SIZE, 0);
    /* Relative 32-bit pointers. CFA = rsp + 8, and the return address is just below it. */
    PUT(body, uint32_t, CIE_SIZE - 4, 0);
    PUT(body, uint8_t, 1, 'z', 'R', 0, 1, 0x78, ARCH_REGISTER_RETURN, 1, 0x1b, 0x0c,
        ARCH_REGISTER_SP, 8, 0x80 | ARCH_REGISTER_RETURN, 1, 0, 0);
    PUT(body, uint32_t, FDE_SIZE - 4, CIE_SIZE + 4, -(padded + FDE_START_FIELD), code_size);
    PUT(body, uint8_t, 0, 0x44, 0x0e, 16, 0x46, 0x0e, 8, 0);
    put_filler(body, HEADER_SIZE);
    dump_record(UNWINDING_INFO, body->data, body->len);
}
