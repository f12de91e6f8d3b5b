#include "daemon/worker/points.h"

#include "daemon/worker/arch/points.h"

#define PIECES_MAX 8
#define STUB_SIZE 16
#define USDT_NOTE_TYPE 3
#define USDT_ALIGNMENT 4

/* A function, as the compiler may have cloned it, and split off what seldom runs. */
struct function {
    const char *name;
    size_t length;
    size_t n_pieces;
    struct piece {
        uint64_t start, end; /* from the start of the code */
        bool has_entry;
    } pieces[PIECES_MAX];
};

struct finder {
    struct image *image;
    struct gc_probes found;
    bool failed; /* a probe that is needed cannot be had */
};

static bool is_named(const struct function *function, const char *name, size_t length) {
    size_t wanted = function->length;

    /* The last byte first, since mangled names start alike. */
    return wanted && length >= wanted && name[wanted - 1] == function->name[wanted - 1] &&
           memcmp(name, function->name, wanted) == 0 &&
           (length == wanted || name[wanted] == '.' || g_str_has_prefix(name, "_Z"));
}

static const struct piece *piece_at(const struct function *function, uint64_t offset) {
    for (size_t i = 0; i < function->n_pieces; i++)
        if (offset >= function->pieces[i].start && offset < function->pieces[i].end)
            return &function->pieces[i];
    return NULL;
}

static void find_functions(const struct image *image, struct symtab table,
                           struct function *functions, size_t count) {
    for (Elf64_Sym symbol; symtab_next(&table, &symbol);) {
        uint64_t start = symbol.st_value - image->code_address;
        size_t length;
        const char *name = symtab_name(&table, symbol.st_name, &length);

        for (struct function *each = functions; each < functions + count; each++)
            if (is_named(each, name, length) && each->n_pieces < PIECES_MAX &&
                start < image->code_size && symbol.st_size && !piece_at(each, start))
                each->pieces[each->n_pieces++] =
                    (struct piece){start, start + symbol.st_size,
                                   !strstr(name, ".cold") && !strstr(name, ".part.")};
    }
}

/* Or 0 if it is not in the file. */
static uint64_t file_offset(const struct image *image, uint64_t address) {
    struct cursor bytes = image_at(image, address);

    return address && cursor_left(&bytes) ? (uint64_t)(bytes.data + bytes.offset - image->file.data)
                                          : 0;
}

static void add(struct finder *finder, uint64_t address, uint64_t semaphore, struct gc_site site) {
    struct gc_probe probe = {file_offset(finder->image, address),
                             file_offset(finder->image, semaphore), site};

    if (finder->found.count == GC_PROBES_MAX || !probe.offset || (semaphore && !probe.semaphore))
        finder->failed = true;
    else
        finder->found.probes[finder->found.count++] = probe;
}

static bool binds_to(struct image *image, uint64_t slot, const struct function *callee) {
    struct relocation_walk walk = {0};

    for (Elf64_Rela relocation; image_next_relocation(image, &walk, &relocation);) {
        if (relocation.r_offset != image->code_address + slot)
            continue;

        struct cursor strings = image_at(image, image_dynamic(image, DT_STRTAB));
        cursor_seek(&strings, symtab_imported_name(image, ELF64_R_SYM(relocation.r_info)));

        const char *name = cursor_string(&strings);
        return is_named(callee, name, strlen(name));
    }
    return false;
}

/* A library calls what it exports through its GOT, and perhaps through a stub before that. */
static bool leads_to(struct image *image, struct transfer call, const struct function *callee) {
    if (call.indirect)
        return binds_to(image, call.target, callee);
    if (piece_at(callee, call.target))
        return true;

    struct machine_code stub = image_code(image, call.target, call.target + STUB_SIZE);
    return code_next_transfer(&stub, image->code_address, &call) && call.kind == TRANSFER_JUMP &&
           call.indirect && binds_to(image, call.target, callee);
}

static bool is_exit(const struct function *function, const struct transfer *transfer) {
    return transfer->kind == TRANSFER_RETURN ||
           (transfer->kind == TRANSFER_JUMP && transfer->target != UINT64_MAX &&
            !piece_at(function, transfer->target));
}

/* `functions` are the point's own, and its callee. */
static void add_in_piece(struct finder *finder, const struct gc_point *point, struct gc_site site,
                         const struct function functions[2], const struct piece *piece) {
    struct image *image = finder->image;
    struct machine_code code = image_code(image, piece->start, piece->end);

    if (point->where == GC_AT_ENTRY) {
        if (piece->has_entry)
            add(finder, image->code_address + piece->start, 0, site);
        return;
    }
    for (struct transfer next; code_next_transfer(&code, image->code_address, &next);)
        if (point->where == GC_AT_EXITS && is_exit(functions, &next))
            add(finder, image->code_address + next.start, 0, site);
        else if (point->where == GC_AFTER_CALLS && next.kind == TRANSFER_CALL &&
                 next.end < piece->end && leads_to(image, next, functions + 1))
            add(finder, image->code_address + next.end, 0, site);
    /* Then those may not have been instructions, and a breakpoint would corrupt the real ones. */
    finder->failed |= code.size > 0;
}

static void add_usdt(struct finder *finder, const struct gc_point *point, struct gc_site site) {
    struct cursor notes =
        image_section_bytes(finder->image, image_section(finder->image, ".note.stapsdt"));

    for (Elf64_Nhdr header; image_read(&notes, &header, sizeof(header));) {
        cursor_padded(&notes, header.n_namesz, USDT_ALIGNMENT);

        struct cursor note = cursor_padded(&notes, header.n_descsz, USDT_ALIGNMENT);
        uint64_t address = cursor_u64(&note);
        cursor_u64(&note); /* a base, for prelinking */
        uint64_t semaphore = cursor_u64(&note);
        cursor_string(&note); /* the provider */
        if (header.n_type != USDT_NOTE_TYPE || strcmp(cursor_string(&note), point->symbol) != 0)
            continue;

        struct gc_site own = site;
        finder->failed |= own.flags & GC_NAMED && !code_parse_argument(cursor_string(&note), &own);
        add(finder, address, semaphore, own);
    }
}

static void add_point(struct finder *finder, const struct gc_point *point, struct gc_site site,
                      const struct function functions[2]) {
    uint32_t count = finder->found.count;

    site.role = (uint8_t)point->role;
    site.flags = (uint8_t)point->flags;
    site.operand = point->operand;
    for (size_t i = 0; i < GC_NAMES_MAX; i++)
        site.flags |= point->names[i] ? GC_NAMED : 0;
    if (point->where == GC_AT_USDT)
        add_usdt(finder, point, site);
    for (size_t i = 0; i < functions->n_pieces; i++)
        add_in_piece(finder, point, site, functions, &functions->pieces[i]);
    finder->failed |= finder->found.count == count && !point->optional;
}

static bool is_for(const struct gc_point *point, const char *version) {
    return (!point->since || strverscmp(version, point->since) >= 0) &&
           (!point->before || strverscmp(version, point->before) < 0);
}

static struct function wanted(const char *name) {
    return (struct function){name, name ? strlen(name) : 0};
}

void points_find(struct image *image, const struct symtab tables[SYMTABS], struct result *result) {
    const struct gc_point *points = runtimes[result->runtime]->gc_points;
    size_t count = 1;

    while (points[count].symbol)
        count++;

    g_autofree struct function *functions = g_new(struct function, 2 * count);
    for (size_t i = 0; i < count; i++) {
        functions[2 * i] = wanted(points[i].where == GC_AT_USDT ? NULL : points[i].symbol);
        functions[2 * i + 1] = wanted(points[i].callee);
    }
    for (int i = tables[SYMTAB_FULL].entries.size ? SYMTAB_FULL : 0; i < SYMTABS; i++)
        find_functions(image, tables[i], functions, 2 * count);

    for (uint8_t plan = 0; plan <= points[count - 1].plan && !result->gc_probes.count; plan++) {
        struct finder finder = {image};

        for (size_t i = 0; i < count; i++)
            if (points[i].plan == plan && is_for(&points[i], result->runtime_version))
                add_point(&finder, &points[i],
                          (struct gc_site){(uint8_t)result->runtime, (uint8_t)i},
                          &functions[2 * i]);
        if (!finder.failed)
            result->gc_probes = finder.found;
    }
}
