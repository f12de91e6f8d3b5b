/*
 * What the worker reads off machine code, where no table tells it. The code is untrusted. An
 * `origin` is the ELF address that its offsets count from.
 */
#pragma once

#include <elf.h>

#include "daemon/unwind/table.h"

#define CODE_LUAJIT_SIZE_MIN (12 << 10) /* of its interpreter */

struct machine_code {
    const uint8_t *bytes; /* borrowed */
    uint32_t start;       /* as an offset in the table */
    uint32_t size;
};

/* The first `size` bytes, and what follows them. Both stop at the end of the code. */
static inline struct machine_code code_head(struct machine_code code, uint32_t size) {
    return (struct machine_code){code.bytes, code.start, MIN(size, code.size)};
}

static inline struct machine_code code_from(struct machine_code code, uint32_t size) {
    size = MIN(size, code.size);
    return size ? (struct machine_code){code.bytes + size, code.start + size, code.size - size}
                : code;
}

/* How many bytes of alignment padding it starts with. */
uint32_t code_padding_size(struct machine_code code);

/* Whether a symbol of no type only marks where code or data starts. */
bool code_is_marker(const char *name);

/* The first trampoline that returns from a signal handler, or empty code. */
struct machine_code code_find_sigreturn(struct machine_code code);

/* The size of the start-up stub at an ELF entry point, or 0 if the code is no such thing. */
uint32_t code_entry_stub_size(struct machine_code code);

/* Where a function that does nothing but jump to another goes, or UINT64_MAX. */
uint64_t code_jump_target(struct machine_code code);

/* The first data that the code refers to by its distance, or UINT64_MAX. It may be a GOT slot. */
uint64_t code_first_reference(struct machine_code code, uint64_t origin);

/* For each stub of a PLT section, appends a span: the GOT slot, the stub's size and its start. */
void code_list_plt_stubs(struct machine_code code, uint64_t origin, GArray *stubs);
void code_add_plt_rows(struct machine_code code, struct table_builder *builder);

/* Call it after an FDE's rows. If its code is LuaJIT's interpreter, this adds those that it lacks.
 */
void code_mend_luajit_rows(struct machine_code code, struct table_builder *builder);

/*
 * Follows the function that starts the code. Adds UNWIND_NONE where it has a plain frame or
 * nothing is sure, and inferred rules elsewhere. Returns how far it reaches, at least one byte.
 * `builder` may be NULL.
 */
uint32_t code_infer_rows(struct machine_code code, struct table_builder *builder);
