#include "client/code/compiled.h"

#include "lib/base/bisect.h"

#define OWNER_FORMAT "(^&ay^&ayuu)"

static void free_compiled(void *data) {
    struct compiled *code = data;

    g_free(code->inlinees);
    g_variant_unref(code->targets);
    g_variant_unref(code->record);
    g_free(code);
}

static guint hash_process(const void *key) {
    const struct profile_process *process = key;

    return process->pid ^ g_int64_hash(&process->start_ns);
}

static gboolean is_same_process(const void *left, const void *right) {
    const struct profile_process *a = left, *b = right;

    return a->pid == b->pid && a->start_ns == b->start_ns && a->exec_count == b->exec_count &&
           profile_machine(a) == profile_machine(b);
}

struct compilations *compilations_new(void) {
    struct compilations made = {
        .all = g_ptr_array_new_with_free_func(free_compiled),
        .by_version = g_hash_table_new(g_int64_hash, g_int64_equal),
        .processes = g_hash_table_new_full(hash_process, is_same_process, g_free, NULL),
        .strings = g_string_chunk_new(PATH_MAX),
        .in_segment = g_hash_table_new(NULL, NULL),
    };

    return g_memdup2(&made, sizeof(made));
}

void compilations_free(struct compilations *compilations) {
    if (!compilations)
        return;
    g_ptr_array_unref(compilations->all);
    g_hash_table_unref(compilations->by_version);
    g_hash_table_unref(compilations->processes);
    g_string_chunk_free(compilations->strings);
    g_hash_table_unref(compilations->in_segment);
    g_free(compilations);
}

const struct profile_process *compilations_keep_process(struct compilations *compilations,
                                                        const struct profile_process *process) {
    struct profile_process *kept = g_hash_table_lookup(compilations->processes, process);

    /* Its first samples may be from before its runtime was known. */
    if (kept && !*kept->runtime && *process->runtime)
        kept->runtime = g_string_chunk_insert_const(compilations->strings, process->runtime);
    if (kept)
        return kept;
    kept = g_memdup2(process, sizeof(*process));

    const char **strings[] = {&kept->comm,    &kept->exe,  &kept->cgroup,
                              &kept->runtime, &kept->hint, &kept->host};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        *strings[i] = g_string_chunk_insert_const(compilations->strings, *strings[i] ?: "");
    g_hash_table_add(compilations->processes, kept);
    return kept;
}

static bool read_inlinees(struct compiled *code, GVariant *list) {
    /* Each takes more bytes than this, unless the list is malformed. */
    if (g_variant_n_children(list) > g_variant_get_size(list) / (4 * sizeof(uint32_t)))
        return false;
    code->n_inlinees = g_variant_n_children(list);
    code->inlinees = g_new(struct compiled_inlinee, code->n_inlinees);
    for (size_t i = 0; i < code->n_inlinees; i++) {
        struct compiled_inlinee *inlinee = &code->inlinees[i];
        struct profile_owner *owner = &inlinee->owner;

        *owner = code->owner;
        g_variant_get_child(list, i, "(" OWNER_FORMAT "uuu)", &owner->name, &owner->script,
                            &owner->line, &owner->column, &inlinee->parent, &inlinee->call_line,
                            &inlinee->call_column);
        if (inlinee->parent > i)
            return false;
        inlinee->depth = inlinee->parent ? code->inlinees[inlinee->parent - 1].depth + 1 : 1;
        if (inlinee->depth > COMPILED_INLINE_DEPTH_MAX)
            return false;
    }
    return true;
}

static bool read_lines(struct compiled *code, GVariant *rows) {
    size_t n_rows;

    code->lines = g_variant_get_fixed_array(rows, &n_rows, sizeof(*code->lines));
    for (size_t i = 0; i < n_rows && code->lines[i].offset < code->size; code->n_lines = ++i)
        if (code->lines[i].inlinee > code->n_inlinees ||
            (i && code->lines[i].offset < code->lines[i - 1].offset))
            return false;
    return true;
}

/* A row that is inlined deeply comes again for each of its callers, wherever it is described. */
static uint64_t cost_of(const struct compiled *code) {
    uint64_t cost = g_variant_get_size(code->record) + sizeof(*code) +
                    code->n_inlinees * sizeof(*code->inlinees);

    for (size_t i = 0; i < code->n_lines; i++)
        if (code->lines[i].inlinee)
            cost += code->inlinees[code->lines[i].inlinee - 1].depth * sizeof(*code->lines);
    return cost;
}

static struct compiled *read_code(const struct profile_record *record) {
    g_autoptr(GVariant) bytes = NULL;
    g_autoptr(GVariant) lines = NULL;
    g_autoptr(GVariant) inlinees = NULL;
    struct compiled *code = g_new0(struct compiled, 1);
    struct profile_owner *owner = &code->owner;
    gboolean osr;

    code->version = record->version;
    code->record = g_variant_ref(record->value);
    *owner = (struct profile_owner){.module = "[jit]", .build_id = ""};
    g_variant_get(code->record, "(" OWNER_FORMAT "y^&aybtq****)", &owner->name, &owner->script,
                  &owner->line, &owner->column, &code->tier, &code->variant, &osr, &code->address,
                  &code->machine, &bytes, &lines, &inlinees, &code->targets);
    code->osr = osr;
    code->tier = code->tier < PROFILE_TIER_COUNT ? code->tier : PROFILE_TIER_JIT;
    code->bytes = g_variant_get_fixed_array(bytes, &code->size, 1);
    if (code->size && code->address <= UINT64_MAX - code->size && read_inlinees(code, inlinees) &&
        read_lines(code, lines))
        return code;
    free_compiled(code);
    return NULL;
}

static void on_batch(void *context, const struct profile_batch *batch) {
    struct compilations *compilations = context;

    if (!batch->new_names)
        return;
    g_hash_table_remove_all(compilations->in_segment);
    compilations->n_frames = 0;
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    struct compilations *compilations = context;

    if (record->kind != PROFILE_RECORD_CODE || !record->version ||
        compilations_find(compilations, record->version))
        return;
    for (uint32_t *i = &compilations->n_frames; *i < tables->n_frames; ++*i)
        g_hash_table_insert(compilations->in_segment, GSIZE_TO_POINTER(tables->frames[*i].version),
                            GUINT_TO_POINTER(tables->frames[*i].process));

    struct compiled *code = read_code(record);
    uint64_t size = code ? cost_of(code) : 0;
    if (!code || compilations->bytes + size > COMPILED_BYTES_MAX) {
        g_clear_pointer(&code, free_compiled);
        compilations->n_left_out++;
        return;
    }

    void *process = g_hash_table_lookup(compilations->in_segment, GSIZE_TO_POINTER(code->version));
    code->process =
        compilations_keep_process(compilations, &tables->processes[GPOINTER_TO_UINT(process)]);
    compilations->bytes += size;
    g_ptr_array_add(compilations->all, code);
    g_hash_table_insert(compilations->by_version, &code->version, code);
}

struct profile_visitor compilations_visitor(struct compilations *compilations) {
    return (struct profile_visitor){on_batch, NULL, compilations, on_record,
                                    1U << PROFILE_RECORD_CODE};
}

struct compiled_line compiled_line_at(const struct compiled *code, uint32_t offset) {
    size_t n_before = bisect(code->n_lines, i, code->lines[i].offset <= offset);

    return n_before ? code->lines[n_before - 1] : (struct compiled_line){0};
}

static uint64_t target_address(const struct compiled *code, size_t index) {
    uint64_t address;

    g_variant_get_child(code->targets, index, "(t^&ay)", &address, NULL);
    return address;
}

const char *compiled_target_name(const struct compiled *code, uint64_t address) {
    size_t count = g_variant_n_children(code->targets);
    size_t index = bisect(count, i, target_address(code, i) < address);
    const char *name = NULL;

    if (index < count && target_address(code, index) == address)
        g_variant_get_child(code->targets, index, "(t^&ay)", NULL, &name);
    return name;
}
