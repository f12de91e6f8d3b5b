#include "daemon/runtime/erlang/erlang.h"

#include "daemon/unwind/table.h"

/*
 * Each Erlang process has a stack of its own, which starts with a return into the first of these.
 * The second is the loop that a scheduler is in between two processes, and never leaves.
 */
static const char *const roots[] = {"erts_beamasm:normal_exit/0", "global::process_main", NULL};

GBytes *erlang_derive_unwind(const struct code *described, struct cursor code, uint64_t size) {
    if (!g_strv_contains(roots, described->owner.name ?: "") || size > TABLE_CODE_MAX)
        return NULL;

    struct table_builder *builder = table_builder_new();
    table_builder_add(builder, 0, &(struct unwind_rule){.kind = UNWIND_ROOT});
    table_builder_add(builder, size, &(struct unwind_rule){UNWIND_NONE});
    return table_builder_finish(builder);
}
