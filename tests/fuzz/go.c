/* An ELF file with Go's function table. The worker frees nothing, so this does it instead. */
#include "daemon/worker/go.h"
#include "daemon/unwind/table.h"
#include "tests/fuzz/fuzz.h"

#define CODE_MAX (4U << 20)

static void read_table(struct image *image) {
    g_autofree struct go_table *table = go_table_find(image);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct span));

    if (!table)
        return;

    struct table_builder *builder = table_builder_new();
    go_list_functions(table, functions);
    for (guint i = 0; i < functions->len; i++)
        go_add_rows(table, &g_array_index(functions, struct span, i), builder);

    g_autoptr(GBytes) rules = table_builder_finish(builder);
    fuzz_check_table(rules, image->code_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree void *copy = g_memdup2(data, size);
    g_autofree struct image *image = image_borrow(copy, size);

    if (!image)
        return 0;
    if (image->code_size < CODE_MAX)
        read_table(image);
    g_array_unref(image->segments);
    g_array_unref(image->sections);
    g_array_unref(image->ranges);
    elf_end(image->elf);
    return 0;
}
