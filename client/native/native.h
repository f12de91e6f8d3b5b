/*
 * The binaries that native frames were in, and their debug information.
 *
 * Paths, build ids and the files are a target's, and are not trusted. Addresses are ELF addresses.
 * Whatever is returned belongs to the `natives`, and its strings are a target's bytes.
 */
#pragma once

#include <glib.h>

#include "lib/base/cursor.h"
#include "lib/profile/model.h"

/* Fewer functions than this are kept at one address: the outermost. */
#define NATIVE_DEPTH_MAX 128

struct native_symbol {
    const char *name; /* mangled */
    uint64_t start, size;
};

/* A function, and where in it an address is. What is not known is "" or 0. */
struct native_place {
    const char *name;   /* mangled; the same whether it is inlined, cloned or split */
    const char *script; /* where it is defined */
    const char *source_script;
    uint32_t line;        /* in `script` */
    uint32_t source_line; /* in `source_script`: the code, or the call of the next place */
};

/* The function that holds an address, then each that is inlined there, the innermost last. */
struct native_chain {
    uint32_t count;
    struct native_place places[];
};

struct natives;
struct native;

/* Without `debug_info`, no debug file is looked for and nothing is located. */
struct natives *natives_new(bool debug_info);
void natives_free(struct natives *natives);

/* Has places carry names alone, which takes a fraction of the time. Call it first. */
void natives_skip_lines(struct natives *natives);

/* Says which debug information could not be used, and why. */
void natives_warn(const struct natives *natives);

/* Whether the frame is at a known address in a binary. */
static inline bool frame_is_in_binary(const struct profile_frame *frame) {
    return frame->tier != PROFILE_TIER_KERNEL && !frame->process && frame->address &&
           frame->unnamed <= PROFILE_UNNAMED_NO_SYMBOL;
}

/*
 * The binary that `process` had at `path`. It is never NULL, but may have neither bytes nor debug
 * information. Files are opened when they are first needed.
 */
struct native *natives_find(struct natives *natives, const struct profile_process *process,
                            const char *path, const char *build_id);

/* Up to `size` bytes of code or constants. The cursor has failed if there are none. */
struct cursor native_bytes(struct native *native, uint64_t address, size_t size);

/* As ELF numbers them, or EM_NONE if the binary is missing. */
uint16_t native_machine(struct native *native);

/* The function or the object that holds an address, or NULL. PLT stubs have no symbols. */
const struct native_symbol *native_symbol(struct native *native, uint64_t address);

/* The symbol whose address the dynamic linker puts at `slot`, or NULL. */
const char *native_import(struct native *native, uint64_t slot);

/* Whether native_locate() may know more than the address's symbol. This is far cheaper. */
bool native_has_dwarf_at(struct native *native, uint64_t address);

/* NULL if no debug information says anything of the address. Each is resolved once. */
const struct native_chain *native_locate(struct native *native, uint64_t address);

/* Resolves distinct addresses together, for far less than native_locate() takes for each. */
void native_locate_ahead(struct native *native, const uint64_t *addresses, size_t count);

typedef struct natives Natives;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Natives, natives_free)
