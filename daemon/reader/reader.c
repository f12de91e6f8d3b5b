#include "daemon/reader/reader.h"

#include <errno.h>
#include <xxhash.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/keeper/compilations.h"
#include "daemon/process/process.h"
#include "daemon/sampler/sampler.h"
#include "daemon/sampler/sideband.h"
#include "lib/base/fd.h"

#define RETRY_MAX_NS (5 * NS_PER_S)

/* For one job. What it does not get to, a later sample asks about again. */
#define QUESTIONS_MAX 4096
#define VISIT_BYTES_MAX (16U << 20)
#define VISIT_ALLOWANCE (INT64_C(8) << 30)

/* Past this, code that no stack has had for a while is forgotten. It can be read again. */
#define KNOWN_BYTES (4U << 20)
#define KNOWN_IDLE_NS (10 * NS_PER_S)
#define KNOWN_OVERHEAD (sizeof(struct known_code) + 32)
#define RECENT_BITS 12

#define TWIN_SLACK 256

struct question {
    struct runtime_note note;
    uint64_t time; /* of a sample that has it */
    struct code *answer;
};

/* While the reader is busy, its `own` and `memory` are the job's; until it is open, `layout` too.
 */
struct visit {
    struct process *process;
    struct target target;
    GArray *questions; /* NULL to open it */
    int result;
    const char *problem;
    uint64_t opened;
    bool listing; /* the job makes up the questions */
};

static bool news;

/* In front of every reader's table: one stack has much the same keys as the one before. */
static struct recent {
    const struct reader *reader;
    struct known_code *known;
} recent[1U << RECENT_BITS];

static struct recent *recent_slot(const uint64_t key[2]) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    return &recent[(key[0] * golden_ratio + key[1]) * golden_ratio >> (64 - RECENT_BITS)];
}

static struct known_code *look_up(const struct reader *reader, const uint64_t key[2]) {
    struct recent *slot = recent_slot(key);

    if (slot->reader == reader && memcmp(slot->known->key, key, sizeof(slot->known->key)) == 0)
        return slot->known;

    struct known_code *known = g_hash_table_lookup(reader->known, key);
    if (known)
        *slot = (struct recent){reader, known};
    return known;
}

static guint hash_key(const void *key) {
    return (guint)XXH3_64bits(key, sizeof(((struct known_code *)0)->key));
}

static gboolean equal_keys(const void *a, const void *b) {
    return memcmp(a, b, sizeof(((struct known_code *)0)->key)) == 0;
}

static void free_known(void *data) {
    struct known_code *known = data;

    *recent_slot(known->key) = (struct recent){0};
    code_unref(known->code);
    quota_refund(&known->charge);
    g_free(known);
}

static void close_reader(struct reader *reader) {
    if (reader->own)
        reader->ops->free(g_steal_pointer(&reader->own));
    quota_refund(&reader->cached);
    fd_close(&reader->memory);
    g_clear_pointer(&reader->facts, g_free);
    g_clear_pointer(&reader->layout, g_free);
    g_clear_pointer(&reader->by_start, g_hash_table_unref);
    g_clear_pointer(&reader->known, g_hash_table_unref);
}

void reader_clear(struct reader *reader) {
    if (reader->state != READER_NONE)
        close_reader(reader);
    g_free(reader->refusal);
}

void reader_meet(struct reader *reader, const struct binary *binary, uint64_t bias) {
    if (!binary->runtime->reader)
        return;
    if (ARCH_READER(binary->runtime->reader->id) == RUNTIME_NONE) {
        reader->refusal = g_strdup_printf("On " ARCH_NAME ", %s cannot be read from outside.",
                                          binary->runtime->name);
        return;
    }
    *reader =
        (struct reader){READER_WAITING,
                        binary->runtime->reader,
                        g_memdup2(&binary->runtime_facts, sizeof(binary->runtime_facts)),
                        bias,
                        .memory = -1,
                        .layout = g_new0(struct runtime_layout, 1),
                        .known = g_hash_table_new_full(hash_key, equal_keys, NULL, free_known),
                        .trim_at = KNOWN_BYTES};
}

static void run_open(void *data) {
    struct visit *visit = data;
    struct reader *reader = &visit->process->reader;

    if (reader->memory < 0)
        reader->memory = request_call(&(struct request){REQUEST_PROC, visit->target}, "mem", -1);
    visit->opened = clock_now();

    struct memory memory = memory_over(reader->memory);
    /* A process that has gone has nothing to refuse. */
    visit->result = reader->memory < 0
                        ? -EAGAIN
                        : reader->ops->open(reader->facts, reader->bias, &memory, reader->layout,
                                            &reader->own, &visit->problem);
}

static void finish_open(void *data) {
    g_autofree struct visit *visit = data;
    struct process *process = visit->process;
    struct reader *reader = &process->reader;
    uint64_t now = clock_now();

    /* If it has called exec meanwhile, the memory may be another program's, and another user's. */
    sideband_drain();
    if (process->ended <= visit->opened) {
        close_reader(reader);
        reader->next_try = CLOCK_NEVER;
    } else if (visit->result == -EAGAIN) {
        reader->first_try = reader->first_try ?: now;
        reader->next_try = now + MIN((now - reader->first_try) / 8 + NS_PER_MS, RETRY_MAX_NS);
        news |= now - reader->first_try < NS_PER_S;
    } else if (visit->result < 0) {
        close_reader(reader);
        reader->state = READER_REFUSED;
        reader->refusal =
            g_strdup_printf("This build cannot be read from outside: %s.", visit->problem);
        counters.events[EVENT_RUNTIMES_REFUSED]++;
    } else {
        reader->state = READER_OPEN;
        process->feed.kinds |= 1U << FEED_RUNTIME;
        process->published.wanted = news = true;
        process->published.not_before = 0;
    }
    reader->busy = false;
    process_unref(process);
}

static void list_questions(struct reader *reader, GArray *questions) {
    g_autofree struct runtime_note *notes = g_new(struct runtime_note, QUESTIONS_MAX);
    struct memory memory = memory_over(reader->memory);

    memory.allowance = VISIT_ALLOWANCE;
    for (size_t i = reader->ops->list(reader->own, &memory, notes, QUESTIONS_MAX); i-- > 0;)
        g_array_append_val(questions, ((struct question){notes[i]}));
}

static void run_questions(void *data) {
    struct visit *visit = data;
    struct reader *reader = &visit->process->reader;
    size_t held = 0;
    int64_t spent = 0;

    if (visit->listing)
        list_questions(reader, visit->questions);
    for (guint i = 0;
         i < visit->questions->len && held < VISIT_BYTES_MAX && spent < VISIT_ALLOWANCE; i++) {
        struct question *question = &g_array_index(visit->questions, struct question, i);
        struct memory memory = memory_over(reader->memory);

        spent += memory.allowance;
        question->answer = reader->ops->read(reader->own, &memory, &question->note);
        spent -= memory.allowance;
        held += question->answer ? code_cost(question->answer) : 0;
    }
}

static gboolean drop_if_idle(void *key, void *value, void *data) {
    const struct known_code *known = value;
    struct reader *reader = data;

    if (known->used + KNOWN_IDLE_NS > sampler_horizon())
        return FALSE;
    reader->bytes -= known->charge.amount;
    if (reader->by_start && known->code &&
        g_hash_table_lookup(reader->by_start, (void *)known->code->start) == known)
        g_hash_table_remove(reader->by_start, (void *)known->code->start);
    return TRUE;
}

static void trim(struct reader *reader, uint64_t now) {
    if (reader->bytes <= reader->trim_at || now < reader->next_trim)
        return;
    g_hash_table_foreach_remove(reader->known, drop_if_idle, reader);
    reader->trim_at = MAX(KNOWN_BYTES, reader->bytes + reader->bytes / 4);
    reader->next_trim = now + NS_PER_S;
}

static void over_quota(struct reader *reader) {
    counters.events[EVENT_REGIONS_OVER_LIMIT]++;
    reader->trim_at = 0;
}

static void charge_cache(struct reader *reader, uid_t uid) {
    if (reader->ops->shrink && !quota_set(&reader->cached, uid, QUOTA_CODE_BYTES,
                                          reader->ops->shrink(reader->own, SIZE_MAX))) {
        over_quota(reader);
        reader->ops->shrink(reader->own, reader->cached.amount);
    }
}

/* What has moved is asked about again by a later sample, which has its new address. */
static bool is_worth_asking(struct process *process, const struct runtime_note *note, uint64_t time,
                            uint64_t now) {
    struct reader *reader = &process->reader;
    struct known_code *known = look_up(reader, note->key);

    if (!known) {
        struct known_code fresh = {{note->key[0], note->key[1]}, .stamp = process_new_stamp()};

        if (!quota_set(&fresh.charge, process->target.uid, QUOTA_CODE_BYTES, KNOWN_OVERHEAD)) {
            over_quota(reader);
            return false;
        }
        known = g_memdup2(&fresh, sizeof(fresh));
        g_hash_table_add(reader->known, known);
        reader->bytes += KNOWN_OVERHEAD;
    }
    known->used = MAX(known->used, time);

    uint32_t marks = note->detail & reader->ops->marks & ~known->marks;
    if (!marks && (known->code || known->tried > time))
        return false;
    known->marks |= marks;
    known->tried = now;
    return true;
}

static void finish_questions(void *data) {
    g_autofree struct visit *visit = data;
    g_autoptr(GArray) questions = visit->questions;
    struct reader *reader = &visit->process->reader;

    for (guint i = 0; i < questions->len; i++) {
        struct question *question = &g_array_index(questions, struct question, i);
        bool wanted =
            !visit->listing || is_worth_asking(visit->process, &question->note, clock_now(), 0);
        struct known_code *known =
            wanted ? g_hash_table_lookup(reader->known, question->note.key) : NULL;
        size_t cost = question->answer ? code_cost(question->answer) : 0;

        if (!known) { /* its sample had waited so long that it was trimmed */
            code_unref(question->answer);
        } else if (!question->answer) {
            counters.events[EVENT_RUNTIME_READS_FAILED]++;
            /* Code that is gone so soon will be followed by more, which must be read sooner. */
            news |= !known->failed;
            known->failed = true;
        } else if (known->code) {
            history_add(&visit->process->history, CODE_LAYER_ANNOUNCED,
                        &(struct code_event){CODE_REMARK, .code = question->answer},
                        visit->target.uid);
            code_unref(question->answer);
        } else if (quota_set(&known->charge, visit->target.uid, QUOTA_CODE_BYTES,
                             KNOWN_OVERHEAD + cost)) {
            known->code = question->answer;
            if (visit->process->feed.kinds == 1U << FEED_RUNTIME)
                compilations_add(visit->process, known->code, known->code->size, question->time,
                                 true);
            reader->bytes += cost;
            if (reader->by_start && known->code->start)
                g_hash_table_insert(reader->by_start, (void *)known->code->start, known);
            news = true;
        } else {
            over_quota(reader);
            code_unref(question->answer);
        }
    }
    charge_cache(reader, visit->target.uid);
    reader->busy = false;
    process_unref(visit->process);
}

/* With no array of questions it opens the reader, and with an empty one it lists. */
static void start_visit(struct process *process, GArray *questions) {
    struct visit visit = {process_ref(process), process->target, questions,
                          .listing = questions && !questions->len};

    process->reader.busy = true;
    job_submit_for(visit.target.uid, questions ? run_questions : run_open,
                   questions ? finish_questions : finish_open, g_memdup2(&visit, sizeof(visit)));
}

/* The latest samples first, since their pointers are the least likely to have gone stale. */
static GArray *gather_questions(struct process *process) {
    GArray *questions = g_array_new(FALSE, FALSE, sizeof(struct question));
    uint64_t now = clock_now();

    for (GList *link = process->backlog.samples.tail; link && questions->len < QUESTIONS_MAX;
         link = link->prev) {
        struct taken *taken = link->data;
        const struct runtime_note *notes = taken_notes(taken);

        if (taken->asked && !process->reader.behind)
            break;
        for (size_t i = 0; !taken->asked && i < taken->sample.n_notes; i++)
            if (is_worth_asking(process, &notes[i], taken->sample.time, now))
                g_array_append_val(questions, ((struct question){notes[i], taken->sample.time}));
        taken->asked = true;
    }
    process->reader.behind = questions->len >= QUESTIONS_MAX;
    return questions;
}

bool reader_is_ready(struct process *process) {
    struct reader *reader = &process->reader;

    if (!reader->busy && reader->state == READER_WAITING && process->ended == CLOCK_NEVER &&
        clock_now() >= reader->next_try)
        start_visit(process, NULL);
    if (!reader->busy && reader->state == READER_OPEN) {
        g_autoptr(GArray) questions = gather_questions(process);

        trim(reader, clock_now());
        if (questions->len)
            start_visit(process, g_steal_pointer(&questions));
    }
    return !reader->busy;
}

bool reader_has_listed(struct process *process) {
    struct reader *reader = &process->reader;

    if (!reader->ops || !reader->ops->list || !(process->feed.kinds & 1U << FEED_JITDUMP))
        return true;
    if (reader_is_ready(process) && reader->state == READER_OPEN && !reader->by_start) {
        reader->by_start = g_hash_table_new(NULL, NULL);
        start_visit(process, g_array_new(FALSE, FALSE, sizeof(struct question)));
    }
    return !reader->busy;
}

/* A reader gives the size that was allocated. A dump may name a script's own code after it. */
static bool is_twin(const struct code *read, const struct code *dumped, uint64_t size) {
    return read->variant == dumped->variant && size <= read->size &&
           read->size - size <= size / 4 + TWIN_SLACK &&
           (read->owner.name == dumped->owner.name ||
            (read->scope && read->scope == dumped->owner.name));
}

struct code *reader_find_twin(const struct reader *reader, const struct region *region) {
    const struct known_code *known =
        reader->by_start ? g_hash_table_lookup(reader->by_start, (void *)region->span.start) : NULL;

    return known && is_twin(known->code, region->code, region->span.end - region->span.start)
               ? known->code
               : NULL;
}

bool reader_interprets(const struct reader *reader, uint64_t address) {
    return reader->state == READER_OPEN && reader->ops->interprets &&
           reader->ops->interprets(reader->layout, address);
}

const struct known_code *reader_find(struct reader *reader, const struct runtime_note *note) {
    const struct known_code *known =
        reader->state == READER_OPEN ? look_up(reader, note->key) : NULL;

    return known && known->code ? known : NULL;
}

bool reader_still_has(const struct reader *reader, const struct runtime_note *note,
                      uint64_t start) {
    struct memory memory = memory_over(reader->memory);

    if (reader->ops->still_has)
        return reader->ops->still_has(reader->own, &memory, note, start);

    struct code *code = reader->ops->read(reader->own, &memory, note);
    bool has = code && code->start == start;

    code_unref(code);
    return has;
}

bool reader_take_news(void) {
    bool had = news;

    news = false;
    return had;
}
