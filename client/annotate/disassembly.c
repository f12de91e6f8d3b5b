#include "client/annotate/disassembly.h"

#include "lib/base/order.h"

#define DATA_ROW 8
#define SHORT_JUMP_SIZE 2
#define CONVINCING_RUN 4  /* instructions */
#define CASES_GUESSED 512 /* in a table outside the code, whose length no range check tells */

/* Hostile code can have every byte start a long run that fails, or share one large table. */
#define STEPS_PER_BYTE 8
#define STEPS_FREE 65536

enum byte_kind {
    BYTE_UNKNOWN,
    BYTE_START,
    BYTE_INSIDE,
    BYTE_LOADED, /* data, or part of an instruction: V8 loads one's constant from another */
    BYTE_DATA,
};

struct step {
    uint32_t offset;
    struct decoded decoded;
};

struct sweep {
    const struct machine_code *code;
    uint8_t *kinds; /* of enum byte_kind, by offset */
    GArray *sure;   /* offsets that control reaches */
    GArray *likely; /* offsets after calls, which need not return */
    GArray *run;    /* of struct step */
    GArray *found;  /* of struct instruction */
    GArray *cases;
    int64_t steps_left;
    struct arch_memory memory;
};

static bool is_inside(const struct machine_code *code, uint64_t address) {
    return address - code->address < code->size;
}

static struct cursor bytes_at(const struct machine_code *code, uint64_t address, size_t size) {
    uint64_t offset = address - code->address;

    if (offset < code->size)
        return cursor_over(code->bytes + offset, code->size - offset);
    return code->outside ? code->outside(code->context, address, size)
                         : cursor_over(code->bytes, 0);
}

static void push(GArray *offsets, uint64_t offset) {
    g_array_append_val(offsets, (uint32_t){(uint32_t)offset});
}

static bool is_unknown(const struct sweep *sweep, size_t offset, size_t size) {
    for (size_t i = offset; i < offset + size; i++)
        if (i >= sweep->code->size || sweep->kinds[i] != BYTE_UNKNOWN)
            return false;
    return true;
}

static bool has_room(const struct sweep *sweep, size_t offset, size_t size) {
    for (size_t i = offset + 1; i < offset + size; i++)
        if (sweep->kinds[i] != BYTE_UNKNOWN && sweep->kinds[i] != BYTE_LOADED)
            return false;
    return sweep->kinds[offset] == BYTE_UNKNOWN;
}

static void mark(struct sweep *sweep, uint64_t address, size_t size, enum byte_kind kind) {
    uint64_t offset = address - sweep->code->address;

    if (is_inside(sweep->code, address) && is_unknown(sweep, offset, size))
        memset(sweep->kinds + offset, (int)kind, size);
}

static bool can_start_at(const struct sweep *sweep, uint64_t address) {
    return is_inside(sweep->code, address) &&
           sweep->kinds[address - sweep->code->address] <= BYTE_START;
}

static void take_table(struct sweep *sweep, struct jump_table table, struct instruction *jump) {
    const struct machine_code *code = sweep->code;
    struct cursor entries = bytes_at(code, table.address,
                                     (size_t)(table.n_entries ?: CASES_GUESSED) * table.entry_size);

    jump->first_case = sweep->cases->len;
    for (uint64_t i = 0; (!table.n_entries || i < table.n_entries) && sweep->steps_left-- > 0;
         i++) {
        uint64_t entry = table.address + i * table.entry_size;
        uint64_t target = table.entry_size == sizeof(uint64_t)
                              ? cursor_u64(&entries)
                              : table.address + (uint64_t)(int32_t)cursor_u32(&entries);

        if (entries.failed ||
            (is_inside(code, entry) && target - table.address <= entry - table.address))
            break;
        /* A compiler moves a rare case out of its function. */
        if (!can_start_at(sweep, target)) {
            if (table.n_entries && !is_inside(code, entry))
                continue;
            break;
        }
        mark(sweep, entry, table.entry_size, BYTE_DATA);
        push(sweep->cases, target - code->address);
        push(table.n_entries ? sweep->sure : sweep->likely, target - code->address);
    }
    jump->n_cases = sweep->cases->len - jump->first_case;
}

static void take_step(struct sweep *sweep, const struct step *step) {
    const struct machine_code *code = sweep->code;
    const struct decoded *decoded = &step->decoded;
    struct instruction taken = {step->offset, decoded->size, decoded->flow,
                                .target = decoded->target, .mention = decoded->mentions};

    if (decoded->accessed == sizeof(uint64_t) && is_inside(code, decoded->mentions)) {
        struct cursor constant = bytes_at(code, decoded->mentions, decoded->accessed);

        taken.mention = cursor_u64(&constant);
        taken.target = decoded->slot ? taken.mention : 0;
    }
    if (decoded->accessed)
        mark(sweep, decoded->mentions, decoded->accessed, BYTE_LOADED);
    if (decoded->table.address)
        take_table(sweep, decoded->table, &taken);
    if (is_inside(code, taken.target))
        push(sweep->sure, taken.target - code->address);
    if (decoded->flow == FLOW_CALL)
        push(sweep->likely, step->offset + decoded->size);
    g_array_append_val(sweep->found, taken);
}

static void take_run(struct sweep *sweep) {
    const struct step *steps = (void *)sweep->run->data;

    for (guint i = 0; i < sweep->run->len; i++) {
        memset(sweep->kinds + steps[i].offset, BYTE_INSIDE, steps[i].decoded.size);
        sweep->kinds[steps[i].offset] = BYTE_START;
    }
    for (guint i = 0; i < sweep->run->len; i++)
        take_step(sweep, &steps[i]);
}

static bool is_likely(const struct sweep *sweep, const struct decoded *decoded) {
    bool must_stay = is_inside(sweep->code, decoded->target) ||
                     (decoded->flow == FLOW_BRANCH && decoded->size == SHORT_JUMP_SIZE);

    return !decoded->unlikely && (!must_stay || can_start_at(sweep, decoded->target));
}

/* Decodes as far as control surely goes on. Returns whether that ends as code does. */
static bool decode_run(struct sweep *sweep, uint32_t offset, bool sure) {
    const struct machine_code *code = sweep->code;

    g_array_set_size(sweep->run, 0);
    memset(sweep->memory.constants, 0, sizeof(sweep->memory.constants));
    while (offset < code->size && sweep->kinds[offset] != BYTE_START) {
        struct step step = {offset};

        if (sweep->steps_left-- <= 0 ||
            !arch_decode(code->bytes + offset, code->size - offset, code->address + offset,
                         &sweep->memory, &step.decoded) ||
            !has_room(sweep, offset, step.decoded.size) ||
            (!sure && !is_likely(sweep, &step.decoded)))
            return false;
        g_array_append_val(sweep->run, step);
        offset += step.decoded.size;

        enum flow flow = step.decoded.flow;
        if (flow == FLOW_PADDING && !sure && sweep->run->len == 1) {
            push(sweep->likely, offset);
            return true;
        }
        if (flow != FLOW_NEXT && flow != FLOW_BRANCH && flow != FLOW_PADDING)
            return true;
    }
    return offset < code->size;
}

static void follow(struct sweep *sweep) {
    while (sweep->sure->len || sweep->likely->len) {
        GArray *from = sweep->sure->len ? sweep->sure : sweep->likely;
        uint32_t offset = g_array_index(from, uint32_t, from->len - 1);

        g_array_set_size(from, from->len - 1);
        if (is_unknown(sweep, offset, 1) &&
            (decode_run(sweep, offset, from == sweep->sure) || from == sweep->sure))
            take_run(sweep);
    }
}

/* After the code from the entry, so that these do not cut a switch from its range check. */
static void follow_interrupted(struct sweep *sweep, const GArray *interrupted) {
    for (guint i = 0; i < interrupted->len; i++) {
        push(sweep->sure, g_array_index(interrupted, uint32_t, i));
        follow(sweep);
    }
}

static bool is_start(const struct sweep *sweep, uint64_t offset) {
    return offset < sweep->code->size && sweep->kinds[offset] == BYTE_START;
}

/* Whether the run is more than data could be by chance. */
static bool is_convincing(const struct sweep *sweep) {
    const struct step *last = &g_array_index(sweep->run, struct step, sweep->run->len - 1);
    const struct decoded *decoded = &last->decoded;
    bool goes_far = decoded->target && decoded->size > SHORT_JUMP_SIZE;

    for (guint i = 0; i < sweep->run->len; i++)
        if (g_array_index(sweep->run, struct step, i).decoded.rare)
            return false;
    if (decoded->target && is_start(sweep, decoded->target - sweep->code->address))
        return goes_far || sweep->run->len > 1;
    return sweep->run->len >= CONVINCING_RUN &&
           (decoded->target || is_start(sweep, last->offset + decoded->size));
}

/*
 * Exception handlers, other entries and padding. What fails is data. Code may go on after that, as
 * where HotSpot has patched a jump over part of an instruction.
 */
static void fill_gaps(struct sweep *sweep) {
    bool is_lost = false;

    for (uint32_t offset = 0; offset < sweep->code->size; offset++) {
        if (sweep->kinds[offset] != BYTE_UNKNOWN) {
            is_lost = false;
        } else if (decode_run(sweep, offset, false) && (!is_lost || is_convincing(sweep))) {
            take_run(sweep);
            follow(sweep);
        } else {
            sweep->kinds[offset] = BYTE_DATA;
            is_lost = true;
        }
    }
}

static void add_data(struct sweep *sweep) {
    const struct machine_code *code = sweep->code;

    for (uint32_t offset = 0; offset < code->size; offset++) {
        struct instruction data = {offset, .flow = FLOW_DATA};

        if (sweep->kinds[offset] < BYTE_LOADED)
            continue;
        do
            data.size++;
        while (offset + data.size < code->size && sweep->kinds[offset + data.size] >= BYTE_LOADED &&
               (code->address + offset + data.size) % DATA_ROW);

        struct cursor value = cursor_over(code->bytes + offset, data.size);
        data.target = cursor_u64(&value);
        g_array_append_val(sweep->found, data);
        offset += data.size - 1;
    }
}

static int by_offset(const void *left, const void *right) {
    const struct instruction *a = left, *b = right;

    return ascending(a->offset, b->offset);
}

struct disassembly disassemble(const struct machine_code *code, const GArray *interrupted) {
    g_autofree uint8_t *kinds = g_malloc0(code->size);
    g_autoptr(GArray) sure = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) likely = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) run = g_array_new(false, false, sizeof(struct step));
    struct sweep sweep = {
        .code = code,
        .kinds = kinds,
        .sure = sure,
        .likely = likely,
        .run = run,
        .found = g_array_new(false, false, sizeof(struct instruction)),
        .cases = g_array_new(false, false, sizeof(uint32_t)),
        .steps_left = STEPS_FREE + STEPS_PER_BYTE * (int64_t)code->size,
    };

    /* A function may start with its constants. */
    push(likely, 0);
    follow(&sweep);
    follow_interrupted(&sweep, interrupted);
    fill_gaps(&sweep);
    add_data(&sweep);
    g_array_sort(sweep.found, by_offset);

    uint32_t count = sweep.found->len;
    return (struct disassembly){(void *)g_array_free(sweep.found, false), count,
                                (void *)g_array_free(sweep.cases, false)};
}

void disassembly_clear(struct disassembly *disassembly) {
    g_free(disassembly->instructions);
    g_free(disassembly->cases);
}

static int holds_offset(const void *key, const void *element) {
    uint64_t offset = *(const uint64_t *)key;
    const struct instruction *instruction = element;

    return offset < instruction->offset ? -1 : offset - instruction->offset >= instruction->size;
}

uint32_t disassembly_find(const struct disassembly *disassembly, uint64_t offset) {
    const struct instruction *found =
        bsearch(&offset, disassembly->instructions, disassembly->n_instructions, sizeof(*found),
                holds_offset);

    return found ? (uint32_t)(found - disassembly->instructions) : DISASSEMBLY_NONE;
}

uint32_t disassembly_at(const struct disassembly *disassembly, uint64_t offset) {
    uint32_t index = disassembly_find(disassembly, offset);

    return index != DISASSEMBLY_NONE && disassembly->instructions[index].offset == offset &&
                   disassembly->instructions[index].flow != FLOW_DATA
               ? index
               : DISASSEMBLY_NONE;
}
