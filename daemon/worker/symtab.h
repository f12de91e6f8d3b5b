/* Finds a binary's symbol tables, in it and in its debug files, and reads their untrusted entries.
 */
#pragma once

#include "daemon/worker/image.h"

struct symtab {
    struct image *image; /* the file that holds it */
    struct cursor entries;
    struct cursor strings;
};

enum {
    SYMTAB_DYNAMIC,
    SYMTAB_RUNTIME, /* one in a format of its language's own */
    SYMTAB_FULL,
    SYMTABS
};

/* A table that is missing is empty. Debug files are asked for on `socket`. */
void symtab_find_all(struct image *image, int socket, struct symtab tables[SYMTABS]);

/* The next file that may be the one wanted, or -1. */
int symtab_ask(int socket, const struct debug_request *request);

/* Makes a table from another format, in an array of Elf64_Sym that must outlive it. */
void symtab_append(GArray *entries, uint64_t address, uint64_t size, uint32_t name);
struct symtab symtab_over(struct image *image, const GArray *entries, struct cursor strings);

bool symtab_find(struct symtab dynamic, const char *name, Elf64_Sym *symbol);
bool symtab_defines(struct symtab dynamic, const char *name);

/* The few dynamic symbols that could be called `name`. */
struct symtab symtab_narrow(struct symtab dynamic, const char *name);

/* Takes the next symbol that the binary defines. */
bool symtab_next(struct symtab *table, Elf64_Sym *symbol);

/* Whatever its @VERSION. It is quicker than finding where the symbol's own name ends. */
static inline bool symtab_is_named(const struct symtab *table, const Elf64_Sym *symbol,
                                   const char *name) {
    const uint8_t *strings = table->strings.data;
    size_t at = symbol->st_name;

    for (; at < table->strings.size && *name && strings[at] == (uint8_t)*name; at++)
        name++;
    return at < table->strings.size && !*name && (!strings[at] || strings[at] == '@');
}

/* The name at an offset in the strings, and its length without any @VERSION. */
const char *symtab_name(const struct symtab *table, uint32_t offset, size_t *length);

/* The name's offset for the symbol that a relocation gives by number, or 0. */
uint32_t symtab_imported_name(const struct image *image, uint32_t number);
