/* The worker process: one file in, one result out. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/worker/dart.h"
#include "daemon/worker/probe.h"
#include "daemon/worker/rules.h"
#include "daemon/worker/symbols.h"
#include "daemon/worker/v8.h"
#include "lib/base/fd.h"
#include "lib/base/sandbox.h"

#define CPU_SECONDS_MAX 10
#define MEMORY_MAX (UINT64_C(512) << 20)

/* An ELF file, or one inside it. */
struct unit {
    struct image *image;
    uint64_t file_offset;
    struct symtab tables[SYMTABS];
    struct cfi *cfi;
    struct go_table *go;
    GArray *fdes;
    struct collection *symbols;
    GArray *functions;
};

static void read_unit(struct unit *unit, struct output *output) {
    struct image *image = unit->image;
    struct symtab *tables = unit->tables;

    symtab_find_all(image, STDIN_FILENO, tables);
    unit->cfi = rules_open_cfi(image);
    unit->fdes = rules_list_fdes(image, unit->cfi);
    unit->go = go_table_find(image);
    if (unit->go) {
        tables[SYMTAB_RUNTIME] = go_symbols(unit->go);
        go_list_functions(unit->go, unit->fdes);
        SPAN_SORT(unit->fdes, struct span, start);
    } else if (dart_is_snapshot(tables[SYMTAB_DYNAMIC])) {
        /* They say that all of the code has a frame all of the time, but leaves have none. */
        g_array_set_size(unit->fdes, 0);
        if (image->ranges->len)
            output->result.dart_from =
                output->result.code_address + g_array_index(image->ranges, struct span, 0).start;
    } else if (!tables[SYMTAB_FULL].entries.size && dart_is_vm(tables[SYMTAB_DYNAMIC])) {
        tables[SYMTAB_RUNTIME] = dart_vm_symbols(image, STDIN_FILENO, unit->fdes);
    } else if (!tables[SYMTAB_FULL].entries.size) {
        tables[SYMTAB_RUNTIME] = v8_builtin_symbols(image, tables[SYMTAB_DYNAMIC]);
    }
    unit->symbols = symbols_collect(image, tables, unit->fdes, output);
}

static void write_table(struct unit *units, size_t count, struct output *output) {
    struct table_builder *builder = table_builder_new();

    for (struct unit *unit = units; unit < units + count; unit++) {
        rules_add_all(unit->image, unit->cfi, unit->go, unit->fdes, unit->functions, builder);
        g_array_unref(unit->fdes); /* before the table is copied, to lower the peak */
    }

    g_autoptr(GBytes) table = table_builder_finish(builder);
    output_begin_part(output, RESULT_UNWIND);
    output_write(output, g_bytes_get_data(table, NULL), g_bytes_get_size(table));
}

static void write_segments(const struct unit *unit, struct output *output) {
    const struct image *image = unit->image;

    for (size_t i = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *from = &g_array_index(image->segments, Elf64_Phdr, i);
        struct result_segment segment = {unit->file_offset + from->p_offset, from->p_filesz,
                                         from->p_vaddr - image->code_address +
                                             output->result.code_address};

        if (image_is_code(from) &&
            output->result.parts[RESULT_SEGMENTS].size < RESULT_SEGMENTS_MAX * sizeof(segment))
            output_write(output, &segment, sizeof(segment));
    }
}

static void describe(struct image *image, struct output *output) {
    struct unit units[2] = {{image}};

    units[1].image = dart_appended_snapshot(image, &units[1].file_offset);
    size_t count = units[1].image ? 2 : 1;

    output->result.code_address = image->code_address;
    /* Every program that Dart has compiled has the build id of the VM, and then its own. */
    output->result.build_id = units[count - 1].image->build_id;
    for (size_t i = 0; i < count; i++)
        read_unit(&units[i], output);
    probe_runtime(image, units[0].tables, &output->result);

    output_begin_part(output, RESULT_SYMBOLS);
    for (size_t i = 0; i < count; i++)
        units[i].functions = symbols_write(units[i].symbols);
    write_table(units, count, output);
    output_begin_part(output, RESULT_SEGMENTS);
    for (size_t i = 0; i < count; i++)
        write_segments(&units[i], output);
}

static int work(void) {
    struct fd_parcel parcel;
    struct output output;
    char byte;

    prctl(PR_SET_NAME, WORKER_NAME);
    alarm(WORKER_SECONDS_MAX);
    if (fd_receive(STDIN_FILENO, &byte, sizeof(byte), &parcel) <= 0 ||
        !sandbox_enter((struct sandbox){STDIN_FILENO, parcel.fds[0], RESULT_SIZE_MAX, MEMORY_MAX,
                                        CPU_SECONDS_MAX}))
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
