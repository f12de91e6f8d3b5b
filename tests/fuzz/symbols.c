/* An ELF file's symbol tables and the search for a runtime, then the result as the daemon reads it.
 */
#include <sanitizer/lsan_interface.h>

#include "daemon/unwind/table.h"
#include "daemon/worker/probe.h"
#include "daemon/worker/symbols.h"
#include "lib/base/fd.h"
#include "tests/fuzz/fuzz.h"

#define LOOKUPS 64

static void write_result(struct image *image, int fd) {
    g_autoptr(GArray) fdes = g_array_new(FALSE, FALSE, sizeof(struct span));
    g_autoptr(GBytes) no_rules = table_builder_finish(table_builder_new());
    struct symtab tables[SYMTABS];
    struct output output;

    output_start(&output, fd);
    /* What is unpacked from .gnu_debugdata lasts as long as the worker. */
    __lsan_disable();
    symtab_find_all(image, -1, tables);
    __lsan_enable();

    struct collection *symbols = symbols_collect(image, tables, fdes, &output);
    probe_runtime(image, tables, &output.result);
    output_begin_part(&output, RESULT_SYMBOLS);
    g_array_unref(symbols_write(symbols));
    output_begin_part(&output, RESULT_UNWIND);
    output_write(&output, g_bytes_get_data(no_rules, NULL), g_bytes_get_size(no_rules));
    output_finish(&output);

    g_byte_array_unref(output.pending);
    g_byte_array_unref(output.block);
    g_array_unref(output.block_ends);
    ZSTD_freeCCtx(output.compressor);
}

static void read_symbols(struct image *image) {
    auto_close int fd = fuzz_file("", 0);
    struct binary *binary;

    write_result(image, fd);
    g_assert_true(result_read(fd, &binary) == 0);
    for (uint64_t i = 0; i < LOOKUPS; i++) {
        const char *name = binary_symbol(binary, image->code_size / LOOKUPS * i);

        g_assert_true(!name || strlen(name) <= NAME_LENGTH_MAX + strlen("@plt"));
    }
    binary_free(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_image(read_symbols, data, size);
    return 0;
}
