#include "daemon/source/file/jitdump_lines.h"

#include <limits.h>

#include "lib/profile/vocabulary.h"

#define ELF_HEADER_BIAS 0x40
#define ENTRIES_MAX 65536
#define CODE_SIZE_MAX (UINT32_MAX - ELF_HEADER_BIAS)
#define BODY_SIZE_MAX (16 << 20)
#define PREAMBLE_SIZE 16               /* the code's address, and the number of entries */
#define ENTRY_SIZE_MAX (16 + PATH_MAX) /* an address, a line, a column and a file */

/* Erlang's first entry lies this far, at most, before its code. */
#define LEAD_MAX 4096

/* In place of a file, this says "as in the entry before". */
#define SAME_FILE "\xff"

/*
 * Reads entries as the file has them, biased or not. One of another file than `script` was inlined
 * from a function that the record does not name, and gets line 0.
 */
static bool read_entries(struct follower *follower, struct jitdump_body body,
                         const struct code_event *load, struct code_line *entries, size_t count,
                         bool has_columns, char **script) {
    uint64_t position = PREAMBLE_SIZE, previous = 0;
    bool own = false;

    for (size_t i = 0; i < count; i++) {
        struct cursor entry = follower_peek(follower, body.offset + position,
                                            MIN(body.size - position, ENTRY_SIZE_MAX));
        uint64_t offset = cursor_u64(&entry) - load->address;
        uint32_t line = cursor_u32(&entry);
        uint32_t column = cursor_u32(&entry);
        const char *file = cursor_string(&entry);

        if (-offset <= LEAD_MAX)
            offset = 0;
        if (entry.failed || offset < previous || offset > load->size + ELF_HEADER_BIAS)
            return false;
        if (strcmp(file, SAME_FILE) != 0) {
            if (i == 0 && !*script && *file)
                *script = g_strdup(file);
            own = g_strcmp0(file, *script) == 0;
        }
        entries[i] = (struct code_line){(uint32_t)offset, own && line <= INT32_MAX ? line : 0};
        if (has_columns && entries[i].line && column <= INT32_MAX)
            entries[i].column = column;
        previous = offset;
        position += entry.offset;
    }
    return true;
}

static enum jitdump_bias weigh_bias(enum jitdump_bias bias, uint32_t first, uint32_t last,
                                    uint64_t code_size) {
    if (first < ELF_HEADER_BIAS)
        return JITDUMP_BIAS_NONE;
    /* Code nearly always has an entry for its first byte, and never one past its end. */
    if (bias == JITDUMP_BIAS_UNKNOWN && (first == ELF_HEADER_BIAS || last > code_size))
        return JITDUMP_BIAS_ELF_HEADER;
    return bias;
}

/* Keeps, in place, the entries that change the position. Returns how many. */
static size_t compact(struct code_line *entries, size_t count, uint32_t bias, uint64_t code_size) {
    struct code_line last = {0};
    size_t kept = 0;

    for (size_t i = 0; i < count && entries[i].offset - bias < code_size; i++) {
        bool overridden = i + 1 < count && entries[i + 1].offset == entries[i].offset;

        if (overridden || (entries[i].line == last.line && entries[i].column == last.column))
            continue;
        last = entries[i];
        last.offset -= bias;
        entries[kept++] = last;
    }
    return kept;
}

static bool set_lines(const struct code_event *load, struct code_line *entries, size_t count,
                      enum jitdump_bias bias) {
    uint32_t added = bias == JITDUMP_BIAS_ELF_HEADER ? ELF_HEADER_BIAS : 0;

    if (entries[0].offset < added || entries[count - 1].offset - added > load->size)
        return false;
    if (bias != JITDUMP_BIAS_UNKNOWN) {
        load->code->n_lines = compact(entries, count, added, load->size);
        load->code->lines = g_memdup2(entries, load->code->n_lines * sizeof(*entries));
    }
    return true;
}

bool jitdump_read_lines(struct follower *follower, struct jitdump_body body,
                        const struct runtime *runtime, const struct code_event *load,
                        enum jitdump_bias *bias) {
    struct code *code = load->code;

    if (runtime && ((!code->owner.script && !runtime->scripts_in_lines) ||
                    (runtime->baseline_lines_wrong && code->tier == PROFILE_TIER_BASELINE)))
        return true;

    struct cursor preamble = follower_peek(follower, body.offset, body.size);
    uint64_t address = cursor_u64(&preamble), count = cursor_u64(&preamble);
    if (preamble.failed || address != load->address || count > ENTRIES_MAX ||
        body.size > BODY_SIZE_MAX || load->size > CODE_SIZE_MAX)
        return false;
    if (!count)
        return true;

    g_autofree struct code_line *entries = g_new(struct code_line, count);
    g_autofree char *script = g_strdup(code->owner.script);
    if (!read_entries(follower, body, load, entries, count, runtime && runtime->lines_have_columns,
                      &script))
        return false;
    if (script && !code->owner.script)
        code->owner.script = code_string(script, strlen(script));
    if (runtime && runtime->lines_start_at_owner)
        code->owner.line = entries[0].line;

    if (runtime && runtime->lines_biased)
        return set_lines(load, entries, count, JITDUMP_BIAS_ELF_HEADER);
    *bias = weigh_bias(*bias, entries[0].offset, entries[count - 1].offset, load->size);
    return set_lines(load, entries, count, *bias);
}
