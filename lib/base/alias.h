/* Which of several ELF symbols at one address names it. */
#pragma once

#include <elf.h>
#include <glib.h>
#include <stdbool.h>
#include <xxhash.h>

/* The lowest rank wins. Nothing in it depends on their order. */
enum {
    RANK_FRAGMENT = 1 << 0, /* not a function's entry. It decides nothing, and only rides here. */
    RANK_HASH_SHIFT = 1,
    RANK_HASH_MAX = 0x3ffff,
    RANK_LENGTH_SHIFT = 19,
    RANK_LENGTH_MAX = 0xff,
    RANK_UNDERSCORES_SHIFT = 27,
    RANK_UNDERSCORES_MAX = 3,
    RANK_LOCAL = 1 << 29,
    RANK_SIZELESS = 1 << 30,
};

static inline uint32_t alias_rank_name(const char *name, size_t length) {
    uint32_t underscores = (uint32_t)strspn(name, "_");

    return MIN(underscores, RANK_UNDERSCORES_MAX) << RANK_UNDERSCORES_SHIFT |
           (uint32_t)MIN(length, RANK_LENGTH_MAX) << RANK_LENGTH_SHIFT |
           (uint32_t)(XXH3_64bits(name, length) & RANK_HASH_MAX) << RANK_HASH_SHIFT |
           (strstr(name, ".cold") ? RANK_FRAGMENT : 0);
}

static inline uint32_t alias_rank_entry(const Elf64_Sym *entry) {
    /* Linkers disagree on whether a hidden symbol stays global. */
    bool local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL ||
                 ELF64_ST_VISIBILITY(entry->st_other) == STV_HIDDEN;

    return (entry->st_size ? 0 : RANK_SIZELESS) | (local ? RANK_LOCAL : 0) |
           (ELF64_ST_TYPE(entry->st_info) == STT_NOTYPE && !entry->st_size ? RANK_FRAGMENT : 0);
}
