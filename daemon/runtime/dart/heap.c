#include "daemon/runtime/dart/heap.h"

#define STRING_LENGTH_MAX 4096

uint32_t dart_class_id(struct memory *memory, uint64_t object) {
    return object & DART_TAG ? DART_CLASS_ID(dart_word(memory, object, 0)) : 0;
}

uint64_t dart_expect(struct memory *memory, uint64_t object, enum dart_class_id id) {
    if (dart_class_id(memory, object) != id)
        memory->failed = true;
    return object;
}

char *dart_string(struct memory *memory, uint64_t string) {
    bool is_wide = dart_class_id(memory, string) == DART_TWO_BYTE_STRING;
    gunichar2 units[STRING_LENGTH_MAX];
    uint8_t bytes[STRING_LENGTH_MAX];

    if (!is_wide)
        dart_expect(memory, string, DART_ONE_BYTE_STRING);

    uint64_t length = dart_count(memory, string, DART_STRING_LENGTH);
    length = MIN(length, STRING_LENGTH_MAX);
    memory_read(memory, string - DART_TAG + DART_STRING_DATA, is_wide ? (void *)units : bytes,
                length << is_wide);
    for (size_t i = 0; !is_wide && i < length; i++)
        units[i] = bytes[i];
    return g_utf16_to_utf8(units, (glong)length, &(glong){0}, NULL, NULL) ?: g_strdup("");
}

uint64_t dart_code_start(struct memory *memory, uint64_t code, uint32_t *size) {
    uint64_t instructions =
        dart_word(memory, dart_expect(memory, code, DART_CODE), DART_CODE_INSTRUCTIONS);

    dart_expect(memory, instructions, DART_INSTRUCTIONS);
    *size =
        (uint32_t)dart_word(memory, instructions, DART_INSTRUCTIONS_SIZE) >> DART_SIZE_FLAG_BITS;
    return instructions - DART_TAG + DART_INSTRUCTIONS_START;
}
