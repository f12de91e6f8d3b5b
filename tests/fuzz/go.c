/* An ELF file with Go's function table. */
#include "daemon/worker/go.h"
#include "daemon/unwind/table.h"
#include "tests/fuzz/fuzz.h"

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
    fuzz_image(read_table, data, size);
    return 0;
}
