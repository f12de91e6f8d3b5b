#include "daemon/keeper/records.h"

#include <elf.h>

#include "bpf/arch/arch.h"
#include "daemon/keeper/arch/targets.h"
#include "daemon/process/process.h"
#include "lib/base/order.h"

/* With the largest code, these keep a record within PROFILE_RECORD_SIZE_MAX. */
#define TARGET_BYTES_MAX (512U << 10)
#define LINES_MAX 65536

#define TARGETS_MAX 8192 /* each is looked up on the loop */

/* A record has hundreds of these, and g_variant_new() would parse a format for each. */
#define TUPLE(...)                                                                                 \
    g_variant_new_tuple((GVariant *[]){__VA_ARGS__}, G_N_ELEMENTS(((GVariant *[]){__VA_ARGS__})))

static GVariant *new_owner(const struct code_owner *owner) {
    return TUPLE(g_variant_new_bytestring(owner->name ?: ""),
                 g_variant_new_bytestring(owner->script ?: ""), g_variant_new_uint32(owner->line),
                 g_variant_new_uint32(owner->column));
}

GVariant *records_remark(const struct code_owner *owner, const struct code_remark *remark) {
    return g_variant_ref_sink(g_variant_new("(@" PROFILE_OWNER_TYPE "y^ayu)", new_owner(owner),
                                            remark->kind, remark->reason ?: "",
                                            MAX(remark->total, 1)));
}

static GVariant *new_inlinees(const struct code *code) {
    GVariantBuilder list;

    g_variant_builder_init(&list, G_VARIANT_TYPE("a(" PROFILE_OWNER_TYPE "uuu)"));
    for (const struct code_inlinee *at = code->inlinees; at != code->inlinees + code->n_inlinees;
         at++)
        g_variant_builder_add_value(&list,
                                    TUPLE(new_owner(&at->owner), g_variant_new_uint32(at->parent),
                                          g_variant_new_uint32(at->call_line),
                                          g_variant_new_uint32(at->call_column)));
    return g_variant_builder_end(&list);
}

static const char *name_at(const struct process *process, uint64_t address, uint64_t time) {
    struct mapping *mapping = space_find(&process->space, address, time);

    if (!mapping)
        return NULL;

    struct placement found = mapping_place(mapping, NULL);
    const char *symbol =
        found.module ? binary_symbol(found.module->binary, address - found.bias) : NULL;
    const struct region *region = symbol ? NULL : codemap_find(&process->code, address, time, NULL);
    return region && !region_is_ambiguous(region, time) ? region->code->owner.name : symbol;
}

static int by_address(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return ascending(a, b);
}

GArray *records_possible_targets(const struct wanted_code *fetched) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const struct version *version = &fetched->version;
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(fetched->bytes, &size);
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    for (size_t offset = 0;
         (offset = arch_next_referrer(bytes, size, version->start, offset)) < size &&
         targets->len < TARGETS_MAX;
         offset++) {
        uint64_t target = arch_possible_target(bytes, size, version->start, offset);

        if (target && target - version->start >= size &&
            g_hash_table_add(seen, GSIZE_TO_POINTER(target)))
            g_array_append_val(targets, target);
    }
    g_array_sort(targets, by_address);
    return targets;
}

/* Names go away with the process, and the daemon does not disassemble: it names what might be. */
static GVariant *new_targets(const struct process *process, const struct wanted_code *fetched) {
    const GArray *targets = fetched->targets;
    size_t held = 0;
    GVariantBuilder list;

    g_variant_builder_init(&list, G_VARIANT_TYPE("a(tay)"));
    for (guint i = 0; i < targets->len && held < TARGET_BYTES_MAX; i++) {
        uint64_t target = g_array_index(targets, uint64_t, i);
        const char *name =
            fetched->names ? g_hash_table_lookup(fetched->names, GSIZE_TO_POINTER(target)) : NULL;

        name = name ?: name_at(process, target, fetched->since);
        if (name) {
            g_variant_builder_add_value(
                &list, TUPLE(g_variant_new_uint64(target), g_variant_new_bytestring(name)));
            held += strlen(name) + 4 * sizeof(target);
        }
    }
    return g_variant_builder_end(&list);
}

GVariant *records_code(const struct process *process, const struct wanted_code *fetched) {
    const struct code *code = fetched->version.code;
    static GVariant *types; /* GLib works a type out again whenever it has no value left */

    types = types ?: g_variant_new_array(G_VARIANT_TYPE(PROFILE_CODE_TYPE), NULL, 0);
    return g_variant_ref_sink(g_variant_new(
        "(@" PROFILE_OWNER_TYPE "y^aybtq@ay@a(uuuu)@a(" PROFILE_OWNER_TYPE "uuu)@a(tay))",
        new_owner(&code->owner), code->tier, code->variant ?: "", (gboolean)code->osr,
        fetched->version.start, ARCH_ELF_MACHINE,
        g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, fetched->bytes, TRUE),
        g_variant_new_fixed_array(G_VARIANT_TYPE("(uuuu)"), code->lines,
                                  code->n_lines <= LINES_MAX ? code->n_lines : 0,
                                  sizeof(*code->lines)),
        new_inlinees(code), new_targets(process, fetched)));
}
