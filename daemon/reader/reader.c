#include "daemon/reader/reader.h"

#include <errno.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/keeper/compilations.h"
#include "daemon/process/process.h"
#include "daemon/reader/known.h"
#include "daemon/sampler/sampler.h"
#include "daemon/sampler/sideband.h"
#include "lib/base/fd.h"

#define RETRY_MAX_NS (5 * NS_PER_S)
#define LOOK_INTERVAL_MIN_NS (20 * NS_PER_MS)
#define LOOKS_IN_A_LIFE 32
#define QUIET_LOOKS_IN_A_LIFE 8
#define SAMPLES_FOR_A_LOOK 10

/* For one job. What it does not get to, a later sample asks about again. */
#define QUESTIONS_MAX 4096
#define VISIT_BYTES_MAX (16U << 20)
#define VISIT_ALLOWANCE (INT64_C(8) << 30)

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

static uint64_t next_look = CLOCK_NEVER;

static void look_within(uint64_t wait) {
    next_look = MIN(next_look, clock_now() + MAX(wait, LOOK_INTERVAL_MIN_NS));
}

/*
 * A process that is making new code may exit, or collect it, before we have the names. But a look
 * is not worth a waking for each sample, once the process has shown that it is there to stay.
 */
static void look_again_soon(const struct process *process) {
    uint64_t age = clock_now() - process->reader.met;
    uint64_t period = process->backlog.recordings ? 0 : sampler_control()->period_ns;

    look_within(MIN(age / LOOKS_IN_A_LIFE, SAMPLES_FOR_A_LOOK * period));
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
    *reader = (struct reader){READER_WAITING,
                              binary->runtime->reader,
                              g_memdup2(&binary->runtime_facts, sizeof(binary->runtime_facts)),
                              bias,
                              .memory = -1,
                              .met = clock_now(),
                              .layout = g_new0(struct runtime_layout, 1),
                              .known = known_new()};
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
        reader->next_try = now + MIN((now - reader->met) / 8 + NS_PER_MS, RETRY_MAX_NS);
        if (now - reader->met < NS_PER_S)
            look_again_soon(process);
    } else if (visit->result < 0) {
        close_reader(reader);
        reader->state = READER_REFUSED;
        reader->refusal =
            g_strdup_printf("This build cannot be read from outside: %s.", visit->problem);
        counters.events[EVENT_RUNTIMES_REFUSED]++;
    } else {
        reader->state = READER_OPEN;
        process->feed.kinds |= 1U << FEED_RUNTIME;
        process->published.wanted = true;
        look_again_soon(process);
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

static void charge_cache(struct reader *reader, uid_t uid) {
    if (reader->ops->shrink && !quota_set(&reader->cached, uid, QUOTA_CODE_BYTES,
                                          reader->ops->shrink(reader->own, SIZE_MAX))) {
        known_over_quota(reader);
        reader->ops->shrink(reader->own, reader->cached.amount);
    }
}

/* Returns whether `known` has taken the answer. */
static bool take_answer(const struct visit *visit, struct known_code *known,
                        const struct question *question) {
    struct process *process = visit->process;
    bool is_first = !known->code;

    if (!question->answer) {
        counters.events[EVENT_RUNTIME_READS_FAILED]++;
        /* Code that is gone so soon will be followed by more, which must be read sooner. */
        if (!known->failed)
            look_again_soon(process);
        known->failed = true;
        return false;
    }
    if (!is_first && (!known->code->partial || question->answer->partial)) {
        history_add(&process->history, CODE_LAYER_ANNOUNCED,
                    &(struct code_event){CODE_REMARK, .code = question->answer}, visit->target.uid);
        return false;
    }
    if (!known_answer(&process->reader, known, question->answer, visit->target.uid))
        return false;
    if (is_first && process->feed.kinds == 1U << FEED_RUNTIME)
        compilations_add(process, known->code, known->code->size, question->time, true);
    look_again_soon(process);
    return true;
}

static void finish_questions(void *data) {
    g_autofree struct visit *visit = data;
    g_autoptr(GArray) questions = visit->questions;
    struct reader *reader = &visit->process->reader;

    for (guint i = 0; i < questions->len; i++) {
        struct question *question = &g_array_index(questions, struct question, i);
        bool wanted = !visit->listing ||
                      known_is_worth_asking(visit->process, &question->note, clock_now(), 0);
        /* It is missing if its sample has waited so long that it was trimmed. */
        struct known_code *known = wanted ? known_find(reader, question->note.key) : NULL;

        if (!known || !take_answer(visit, known, question))
            code_unref(question->answer);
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
            if (known_is_worth_asking(process, &notes[i], taken->sample.time, now))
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

        /* What a process first runs after the last look is lost when it exits. Keep that small. */
        if (process->ended == CLOCK_NEVER && process->backlog.samples.length)
            look_within((clock_now() - reader->met) / QUIET_LOOKS_IN_A_LIFE);
        known_trim(reader, clock_now());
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
        reader->state == READER_OPEN ? known_find(reader, note->key) : NULL;

    return known && known_answers(reader, known, note) ? known : NULL;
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

uint64_t reader_take_next_look(void) {
    uint64_t time = next_look;

    next_look = CLOCK_NEVER;
    return time;
}
