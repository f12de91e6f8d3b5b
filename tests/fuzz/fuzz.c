#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "daemon/codemap/describe.h"
#include "daemon/source/wire/report.h"
#include "daemon/unwind/table.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/profile/record.h"

#define LOOKUPS 16

int fuzz_file(const void *data, size_t size) {
    int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    g_assert_true(fd >= 0 && fd_write_all(fd, data, size) == 0);
    return fd;
}

void fuzz_check_table(GBytes *table, uint64_t code_size) {
    for (uint64_t i = 0; table && i <= LOOKUPS; i++)
        table_lookup(table, code_size / LOOKUPS * i);
}

void fuzz_check_code(const struct code *code) {
    struct profile_owner owner;
    struct profile_frame frame;

    if (!code)
        return;
    g_assert_true(code->tier < PROFILE_TIER_COUNT && code_cost(code));
    for (size_t i = 0; i < code->n_remarks; i++)
        g_assert_true(code->remarks[i].kind < PROFILE_REMARK_COUNT);
    for (size_t i = 0; i < code->n_inlinees; i++)
        g_assert_true(code->inlinees[i].parent <= i);
    for (size_t i = 0; i < code->n_lines; i++)
        g_assert_true(code->lines[i].inlinee <= code->n_inlinees &&
                      (!i || code->lines[i - 1].offset <= code->lines[i].offset));
    for (struct describer at = describe_at(code, UINT32_MAX);; describe_outwards(&at)) {
        describe_frame(&at, &owner, &frame);
        g_assert_true(strlen(owner.name) <= PROFILE_NAME_MAX &&
                      strlen(owner.script) <= PROFILE_NAME_MAX);
        if (!at.inlinee)
            break;
    }
}

void fuzz_check_events(const GArray *events) {
    for (guint i = 0; i < events->len; i++) {
        const struct code_event *event = &g_array_index(events, struct code_event, i);

        g_assert_true(event->size <= UINT64_MAX - event->address);
        g_assert_true(!event->time_latest || event->time <= event->time_latest);
        fuzz_check_code(event->code);
        if (event->kind == CODE_LOAD) {
            g_assert_true(event->size && event->code);
            fuzz_check_table(event->code->unwind, event->size);
        }
    }
}

void fuzz_check_report(const void *record, size_t size) {
    struct report report;
    enum profile_record_kind kind;

    if (report_decode(record, size, clock_now(), &report) || report.type == JITPROF_WIRE_COLLECTION)
        return;

    g_autoptr(GVariant) value = g_variant_ref_sink(report_survey(&report, &kind));
    g_assert_true(g_str_equal(g_variant_get_type_string(value), profile_record_types[kind]));
}

void fuzz_catch_up(struct source *source) {
    for (bool more = true; more;) {
        g_autoptr(GArray) events = code_events_new();
        struct source_batch batch = {events};

        more = source->read(source, &batch) == 0 && batch.more;
        fuzz_check_events(events);

        g_autoptr(GPtrArray) reports = batch.reports;
        for (guint i = 0; reports && i < reports->len; i++)
            fuzz_check_report(g_bytes_get_data(reports->pdata[i], NULL),
                              g_bytes_get_size(reports->pdata[i]));
    }
}

void fuzz_follow(struct source *(*follow)(int fd), const uint8_t *data, size_t size) {
    int fd = fuzz_file(data, size / 2);
    struct source *source = follow(fd);

    fuzz_catch_up(source);
    g_assert_true(fd_write_all(fd, data + size / 2, size - size / 2) == 0);
    fuzz_catch_up(source);
    source->free(source);
}
