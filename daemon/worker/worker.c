/* The worker process: one file in, one result out. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/worker/probe.h"
#include "daemon/worker/rules.h"
#include "daemon/worker/sandbox.h"
#include "daemon/worker/symbols.h"
#include "lib/base/fd.h"

static void write_segments(const struct image *image, struct output *output) {
    output_begin_part(output, RESULT_SEGMENTS);
    for (size_t i = 0, written = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *from = &g_array_index(image->segments, Elf64_Phdr, i);
        struct result_segment segment = {from->p_offset, from->p_filesz, from->p_vaddr};

        if (image_is_code(from) && written++ < RESULT_SEGMENTS_MAX)
            output_write(output, &segment, sizeof(segment));
    }
}

static void describe(struct image *image, struct output *output) {
    struct symtab tables[SYMTABS];

    output->result.code_address = image->code_address;
    output->result.build_id = image->build_id;
    symtab_find_all(image, STDIN_FILENO, tables);
    probe_runtime(image, tables, &output->result);

    g_autofree struct cfi *cfi = rules_open_cfi(image);
    GArray *fdes = rules_list_fdes(image, cfi);
    g_autoptr(GArray) functions = symbols_write(image, tables, fdes, output);
    struct table_builder *builder = table_builder_new();
    rules_add_all(image, cfi, fdes, functions, builder);
    g_array_unref(fdes); /* before the table is copied, to lower the peak */

    g_autoptr(GBytes) table = table_builder_finish(builder);
    output_begin_part(output, RESULT_UNWIND);
    output_write(output, g_bytes_get_data(table, NULL), g_bytes_get_size(table));
    write_segments(image, output);
}

static int work(void) {
    struct fd_parcel parcel;
    struct output output;
    char byte;

    prctl(PR_SET_NAME, WORKER_NAME);
    if (fd_receive(STDIN_FILENO, &byte, sizeof(byte), &parcel) <= 0 ||
        !sandbox_enter(STDIN_FILENO, parcel.fds[0]))
        return EXIT_FAILURE;

    struct image *image = image_map(parcel.fds[1]);
    if (!image)
        return WORKER_EXIT_NOT_ELF;
    output_start(&output, parcel.fds[0]);
    describe(image, &output);
    output_finish(&output);
    return EXIT_SUCCESS;
}

int worker_main(void) {
    /* Exit handlers would make system calls that the sandbox denies. */
    _exit(work());
}
