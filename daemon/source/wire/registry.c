/*
 * Follows a libjitprof registry; agents/libjitprof/layout.h explains the design.
 *
 * What is left to read is a queue of spans of the ring: the carried entries of a checkpoint, gaps
 * that writers had not filled last time, and what has been appended since. `head` is read before
 * any of them, so a record is never delivered ahead of one that was complete before it began.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agents/libjitprof/switches.h"
#include "daemon/source/source.h"
#include "daemon/source/wire/window.h"
#include "daemon/source/wire/wire.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

/* Limits of one read. Gaps alone cannot use it up, so it always gets further. */
#define SCAN_MAX (UINT64_C(16) << 20)
#define COST_MAX (UINT64_C(4) << 20)
#define REFUSAL_COST (COST_MAX / 64) /* the decoder may have built a large table first */
#define GAP_BYTES_MAX (SCAN_MAX / 2)
#define GAPS_MAX 1024

#define RENEWAL_NS NS_PER_S

struct span {
    uint64_t from;
    uint64_t to;
    enum registry_kind wanted;
};

struct registry_source {
    struct source source;
    int fd;
    uint64_t forked;
    GArray *spans;
    uint64_t head; /* where the queue ends */
    bool started;
    bool finished;
    uint64_t current_until; /* the time up to which what was delivered is known to be true */
    uint64_t earliest;      /* no event is dated before the last unload of everything */
    uint64_t announced;     /* entries since the registry began, whether delivered or missed */
    uint64_t refused;
    uint64_t void_time;
    unsigned switches; /* as they were last set, and when */
    uint64_t switched;
};

/* One read. */
struct pass {
    struct registry_source *source;
    struct source_batch *batch;
    struct registry_header header;
    struct window window;
    uint64_t now;
    bool inherited;
    GArray *left; /* the next read's queue */
    uint64_t gap_bytes;
    bool dropped_gaps;
    uint64_t cost;
    size_t records;
};

static void queue_span(GArray *spans, struct span span) {
    struct span *last = spans->len ? &g_array_index(spans, struct span, spans->len - 1) : NULL;

    if (span.from >= span.to)
        return;
    if (last && last->to == span.from && last->wanted == span.wanted)
        last->to = span.to;
    else
        g_array_append_val(spans, span);
}

static bool is_overtaken(const struct registry_source *source, uint64_t tail) {
    for (size_t i = 0; i < source->spans->len; i++)
        if (g_array_index(source->spans, struct span, i).from < tail)
            return true;
    return source->head < tail;
}

/* Anything may have happened since the last event, so no name holds until it is given again. */
static void forget_names(struct pass *pass, uint64_t announced) {
    struct registry_source *source = pass->source;
    struct code_event everything = {
        .kind = CODE_UNLOAD, .time = source->current_until + 1, .size = UINT64_MAX};

    g_array_append_val(pass->batch->events, everything);
    source->earliest = everything.time;
    pass->batch->missed += announced > source->announced ? announced - source->announced : 1;
}

static void start_from_checkpoint(struct pass *pass) {
    struct registry_source *source = pass->source;
    struct registry_checkpoint checkpoint = registry_checkpoint(&pass->header);

    if (source->started)
        forget_names(pass, checkpoint.announced);
    source->started = true;
    source->announced = checkpoint.announced;
    source->void_time = pass->header.void_time;
    source->head = checkpoint.base;
    g_array_set_size(source->spans, 0);
    queue_span(source->spans,
               (struct span){checkpoint.base, checkpoint.carried_end, REGISTRY_CARRIED});
}

static void deliver_report(struct pass *pass, const void *record, size_t size) {
    GPtrArray **reports = &pass->batch->reports;

    *reports = *reports ?: g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_add(*reports, g_bytes_new(record, size));
    pass->cost += size;
}

static void deliver(struct pass *pass, const void *record, size_t size) {
    struct registry_source *source = pass->source;
    GArray *events = pass->batch->events;
    guint index = events->len;
    const char *problem;
    bool registry;

    if (wire_decode(record, size, pass->now, events, &registry, &problem) <= 0) {
        pass->batch->malformed++;
        pass->cost += REFUSAL_COST;
    } else if (wire_is_report(record) && !pass->inherited) {
        deliver_report(pass, record, size);
    }
    if (events->len == index)
        return;

    struct code_event *event = &g_array_index(events, struct code_event, index);
    pass->cost += event->code ? code_cost(event->code) : 0;
    bool ancestors_own = event->time > source->forked || event->kind == CODE_REMARK;
    if (event->time <= source->void_time || (pass->inherited && ancestors_own)) {
        g_array_set_size(events, index);
        return;
    }
    event->time = MAX(event->time, source->earliest);
    source->current_until = MAX(source->current_until, event->time);
}

/* A writer that stamps its entry after a checkpoint has passed it also appends it again. */
static void keep_gap(struct pass *pass, uint64_t position) {
    if (position < registry_checkpoint(&pass->header).base)
        return;
    if (pass->left->len < GAPS_MAX && pass->gap_bytes < GAP_BYTES_MAX) {
        queue_span(pass->left,
                   (struct span){position, position + REGISTRY_ALIGN, REGISTRY_ANNOUNCED});
        pass->gap_bytes += REGISTRY_ALIGN;
    } else if (!pass->dropped_gaps) {
        pass->dropped_gaps = true;
        pass->batch->missed++;
    }
}

/* Takes one entry, or one word of a gap, off the front of the span. */
static int step(struct pass *pass, struct span *span) {
    struct window_entry entry;
    int error = window_entry(&pass->window, span->from, span->to, &entry);

    if (error == -EBADMSG)
        pass->batch->malformed++;
    else if (error)
        return error;
    else if (entry.kind == REGISTRY_GAP && span->wanted == REGISTRY_ANNOUNCED)
        keep_gap(pass, span->from);
    else if (entry.kind == span->wanted) {
        deliver(pass, entry.record, entry.record_size);
        pass->source->announced += entry.kind == REGISTRY_ANNOUNCED;
        pass->records++;
    }
    span->from += entry.size;
    return 0;
}

static bool is_spent(const struct pass *pass) {
    return pass->records >= SOURCE_BATCH_MAX || pass->cost >= COST_MAX ||
           pass->window.bytes_read >= SCAN_MAX;
}

static int read_spans(struct pass *pass) {
    struct registry_source *source = pass->source;
    int error = 0;

    pass->left = g_array_new(FALSE, FALSE, sizeof(struct span));
    for (size_t i = 0; i < source->spans->len; i++) {
        struct span span = g_array_index(source->spans, struct span, i);

        while (span.from < span.to && !error && !is_spent(pass))
            error = step(pass, &span);
        queue_span(pass->left, span);
        pass->batch->more |= span.from < span.to;
    }
    g_array_unref(source->spans);
    source->spans = pass->left;
    /* The next read sees that it was overtaken. */
    return error == -ESTALE ? 0 : error;
}

/* Nothing is written but a sealed memfd, and that only for a recording that asked. */
static void set_switches(struct registry_source *source, unsigned switches, uint64_t now) {
    if (switches == source->switches && (!switches || now < source->switched + RENEWAL_NS))
        return;
    source->switches = switches;
    source->switched = now;

    int seals = fcntl(source->fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_GROW))
        return;

    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", source->fd);
    auto_close int writable = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    uint64_t word = switches_word(switches, now);
    if (pwrite(writable, &word, sizeof(word), offsetof(struct registry_header, switches)) < 0)
        source->switched = 0;
}

static int read_registry(struct source *base, struct source_batch *batch) {
    struct registry_source *source = (struct registry_source *)base;
    struct pass pass = {.source = source, .batch = batch};
    uint64_t began = clock_now();

    batch->more = false;
    if (source->finished)
        return 0;
    int error = window_read_header(source->fd, &pass.header);
    if (error) {
        batch->more = error == -EAGAIN;
        return batch->more ? 0 : error;
    }
    pass.now = clock_now();
    pass.inherited = pass.header.created < source->forked;
    if (!pass.inherited)
        set_switches(source, batch->switches, pass.now);

    if (!source->started || is_overtaken(source, pass.header.tail) ||
        pass.header.void_time != source->void_time)
        start_from_checkpoint(&pass);
    queue_span(source->spans, (struct span){source->head, pass.header.head, REGISTRY_ANNOUNCED});
    source->head = pass.header.head;
    if (!pass.inherited && pass.header.refused > source->refused) {
        batch->missed += pass.header.refused - source->refused;
        source->refused = pass.header.refused;
    }

    pass.window = window_over(source->fd, &pass.header);
    error = read_spans(&pass);
    window_clear(&pass.window);
    if (!batch->more) {
        source->current_until = MAX(source->current_until, began);
        source->finished = pass.inherited;
    }
    return error;
}

static void free_registry(struct source *base) {
    struct registry_source *source = (struct registry_source *)base;

    if (!source)
        return;
    fd_close(&source->fd);
    g_array_unref(source->spans);
    g_free(source);
}

struct source *registry_source_new(int fd, uint64_t forked) {
    struct registry_source *source = g_new(struct registry_source, 1);

    *source = (struct registry_source){
        .source = {.read = read_registry, .free = free_registry},
        .fd = fd,
        .forked = forked,
        .spans = g_array_new(FALSE, FALSE, sizeof(struct span)),
    };
    return &source->source;
}

bool registry_recognise(int fd) {
    uint64_t magic;

    return fd_read_at(fd, &magic, sizeof(magic), 0) == sizeof(magic) && magic == REGISTRY_MAGIC;
}
