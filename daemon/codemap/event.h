/*
 * The one vocabulary of code events. Every source of names translates into it, and the code map
 * knows nothing else. Sources check their input; what is built here is trusted.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/profile/vocabulary.h"

/* Strings come from code_string(). NULL is absent. */
struct code_owner {
    char *name;
    char *script;
    uint32_t line;
    uint32_t column;
};

/* From `offset` to the next entry, the code is `line` of an inlinee, or of the owner if 0. */
struct code_line {
    uint32_t offset;
    uint32_t line;
    uint32_t inlinee; /* counts from 1 */
    uint32_t column;  /* from 1; 0 is unknown */
};

struct code_inlinee {
    struct code_owner owner;
    uint32_t parent;    /* a lower inlinee, or 0 for the code's owner */
    uint32_t call_line; /* in the parent */
    uint32_t call_column;
};

/* What a runtime says about how an owner is compiled. */
struct code_remark {
    char *reason;
    uint32_t total; /* how often so far, if the runtime counts; 0 is once more */
    uint8_t kind;   /* enum profile_remark */
};

/* What a region of machine code is, wherever it lies. Counted, and constant once in an event. */
struct code {
    struct code_owner owner;
    char *variant;
    struct code_line *lines; /* by rising offset */
    struct code_inlinee *inlinees;
    GBytes *unwind; /* a table from the region's start, or NULL to walk by frame pointer */
    struct code_remark *remarks;
    char *scope;          /* a thread is in a scope of this name while this code is on its stack */
    uint64_t start;       /* where a runtime's reader found the machine code, or 0 */
    uint64_t compilation; /* the same in each, if a reader describes one in parts; else 0 */
    uint32_t size;
    uint32_t serial;      /* tells it from other code */
    GBytes *bytes;        /* the machine code, if it was announced with it */
    uint64_t dump_offset; /* or where that is in the jitdump with the number `dump`, unless 0 */
    uint32_t dump;
    uint32_t n_lines;
    uint8_t n_remarks;
    uint16_t n_inlinees;
    uint8_t tier; /* enum profile_tier */
    bool osr;
    bool partial;   /* a reader has given it lines that hold only at calls, and no remarks */
    bool vague;     /* a reader knows only what kind of code it is, so a dump's name is better */
    bool permanent; /* its runtime does not free such code, so it was there before it was listed */
    bool fragment;  /* what later code does not overlap of it lives on */
    bool transient; /* its runtime frees such code unannounced, and soon uses the address again */
};

struct code *code_new(void);
struct code *code_ref(struct code *code);
void code_unref(struct code *code);

/* Roughly the memory that it holds. */
size_t code_cost(const struct code *code);

/* An interned GRefString of at most PROFILE_NAME_MAX bytes, so equal text has one address. */
char *code_string(const char *text, size_t length);
/* The only way to release one: g_ref_string_release() races with interning on another thread. */
void code_string_release(char *string);

/* Copies `reason`, which may be NULL. Past 255 remarks it does nothing. */
void code_add_remark(struct code *code, enum profile_remark kind, const char *reason,
                     uint32_t total);

struct code_owner code_owner_copy(const struct code_owner *owner);
void code_owner_clear(struct code_owner *owner);
bool code_owner_equal(const struct code_owner *a, const struct code_owner *b);

enum code_event_kind {
    CODE_LOAD,   /* `code` is now at `address`, and ends whatever it overlaps */
    CODE_MOVE,   /* the region that starts at `from` now starts at `address` */
    CODE_UNLOAD, /* whatever overlaps the range ends; size 0 is the region that holds `address` */
    CODE_REMARK, /* `code` has just an owner and remarks, and there is no range */
};

struct code_event {
    enum code_event_kind kind;
    uint64_t time;
    uint64_t time_latest; /* for a perf map: it happened between `time` and this; otherwise 0 */
    uint64_t address;
    uint64_t size; /* address + size does not wrap, and a load's is not 0 */
    uint64_t from;
    struct code *code;
};

/* An array of struct code_event that owns their code. */
GArray *code_events_new(void);
