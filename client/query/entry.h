/*
 * What the rows and nodes of a report stand for. Equal entries get one id, whichever segment or
 * process they come from. Ids count from 0. The table owns all of its strings, and equal ones have
 * one address.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum entry_kind {
    ENTRY_FUNCTION,
    ENTRY_UNNAMED,
    ENTRY_TRUNCATED,
    ENTRY_SCOPE,
    ENTRY_PROCESS,
    ENTRY_THREAD,
    ENTRY_MODULE,
    ENTRY_TIER,
    ENTRY_CGROUP,
    ENTRY_LABEL,
    ENTRY_CLASS,
    ENTRY_SIZE,
    ENTRY_KIND_COUNT,
};

extern const char *const entry_kind_names[ENTRY_KIND_COUNT];

/* Every member is part of the identity. Strings are a target's bytes; NULL is stored as "". */
struct entry {
    enum entry_kind kind;
    const char *name;
    const char *script;
    const char *source_script; /* the file that `source_line` is in */
    const char *module;
    const char *reason; /* why it is unnamed or truncated: a word of the vocabulary */
    uint32_t line;
    uint32_t column;
    uint32_t source_line;
    uint32_t pid;
    uint32_t tid;
    uint32_t processes;
    uint64_t start_ns; /* tells apart processes that had the same pid */
    uint64_t machine;  /* likewise: the profile_machine() of a process or a thread */
    const char *host;  /* and its name */
};

struct entries;

struct entries *entries_new(void);
void entries_free(struct entries *entries);

uint32_t entries_add(struct entries *entries, const struct entry *entry);
uint32_t entries_count(const struct entries *entries);
const struct entry *entries_get(const struct entries *entries, uint32_t id);

/* Whether processes of more than one host were added. */
bool entries_span_hosts(const struct entries *entries);

/* Printable and never empty; a function's is demangled, without parameters. Made on first use. */
const char *entries_name(struct entries *entries, uint32_t id);

/* The same with parameters, as a new string (g_free). */
char *entry_full_name(const struct entry *entry);

/* A word of the vocabulary as people read it (g_free): "depth limit". */
char *entry_reason_text(const char *reason);
