#include "daemon/worker/probe.h"

#include "daemon/runtime/runtime.h"
#include "daemon/worker/points.h"

struct probe {
    struct runtime_probe lent; /* first, so that a pointer to it is one to this */
    struct image *image;
    const struct symtab *tables;
};

/* Which is the first of `names` that the table defines, or `count`. One pass serves them all. */
static size_t search(struct symtab table, const char *const *names, size_t count,
                     uint64_t *address) {
    for (Elf64_Sym symbol; count && symtab_next(&table, &symbol);)
        for (size_t i = 0; i < count; i++)
            if (symtab_is_named(&table, &symbol, names[i])) {
                *address = symbol.st_value;
                count = i;
            }
    return count;
}

static size_t find_first(const struct probe *probe, const char *const *names, size_t count,
                         uint64_t *address) {
    for (size_t i = 0; i < count; i++)
        if (search(symtab_narrow(probe->tables[SYMTAB_DYNAMIC], names[i]), &names[i], 1, address) ==
            0)
            return i;
    return search(probe->tables[SYMTAB_FULL], names, count, address);
}

static bool read_symbol(const struct runtime_probe *lent, const char *symbol, void *data,
                        size_t size) {
    const struct probe *probe = (const struct probe *)lent;
    uint64_t address;

    if (find_first(probe, &symbol, 1, &address) != 0)
        return false;

    struct cursor bytes = image_at(probe->image, address);
    return !size || image_read(&bytes, data, size);
}

static uint64_t find_address(const struct runtime_probe *lent, const char *symbol) {
    uint64_t address;

    return find_first((const struct probe *)lent, &symbol, 1, &address) == 0 ? address : 0;
}

static const char *read_string(const struct runtime_probe *lent, const char *symbol) {
    const struct probe *probe = (const struct probe *)lent;
    uint64_t address;

    if (find_first(probe, &symbol, 1, &address) != 0)
        return NULL;

    uint64_t pointer = image_pointer(probe->image, address);
    struct cursor bytes = image_at(probe->image, pointer);
    const char *text = cursor_string(&bytes);
    return pointer && !bytes.failed ? text : NULL;
}

static struct cursor find_section(const struct runtime_probe *lent, const char *name,
                                  uint64_t *address) {
    const struct image *image = ((const struct probe *)lent)->image;
    const Elf64_Shdr *section = image_section(image, name);

    *address = section ? section->sh_addr : 0;
    return image_section_bytes(image, section);
}

static uint64_t find_pointer_to(const struct runtime_probe *lent, const char *text) {
    struct image *image = ((const struct probe *)lent)->image;
    struct relocation_walk walk = {0};
    size_t size = strlen(text) + 1;

    for (Elf64_Rela relocation; image_next_relocation(image, &walk, &relocation);) {
        struct cursor target = image_at(image, (uint64_t)relocation.r_addend);
        const void *bytes = cursor_bytes(&target, size);

        if (ELF64_R_TYPE(relocation.r_info) == ARCH_ELF_RELATIVE && bytes &&
            memcmp(bytes, text, size) == 0)
            return relocation.r_offset;
    }
    return 0;
}

static const char *find_stamp(const struct runtime_probe *lent, const char *prefix) {
    struct cursor bytes = find_section(lent, ".data", &(uint64_t){0});
    size_t length = strlen(prefix);
    const uint8_t *found = bytes.size ? memmem(bytes.data, bytes.size, prefix, length) : NULL;

    if (!found)
        return NULL;
    cursor_seek(&bytes, (size_t)(found - bytes.data) + length);
    return cursor_string(&bytes);
}

/* True for NULL. */
static bool has_text(const struct image *image, const char *text) {
    const Elf64_Shdr *section = text ? image_section(image, ".rodata") : NULL;
    struct cursor bytes = section ? image_section_bytes(image, section) : (struct cursor){0};

    return !text || (bytes.size && memmem(bytes.data, bytes.size, text, strlen(text)));
}

void probe_runtime(struct image *image, const struct symtab tables[SYMTABS],
                   struct result *result) {
    struct probe probe = {
        {read_symbol, read_string, find_address, find_stamp, find_section, find_pointer_to},
        image,
        tables};
    g_autofree const char **markers = g_new(const char *, n_runtimes);
    uint64_t address;

    for (size_t i = 0; i < n_runtimes; i++)
        markers[i] = runtimes[i]->marker;
    result->runtime = (uint32_t)find_first(&probe, markers, n_runtimes, &address);
    if (result->runtime < n_runtimes && !has_text(image, runtimes[result->runtime]->marker_text))
        result->runtime = (uint32_t)n_runtimes;
    for (uint32_t i = 0; i < n_runtimes && result->runtime == n_runtimes; i++)
        if (image_section(image, markers[i]))
            result->runtime = i;
    allocators_find(&probe.lent, result->runtime < n_runtimes, &result->allocators);
    if (result->runtime == n_runtimes)
        return;

    const struct runtime *runtime = runtimes[result->runtime];
    if (runtime->version)
        runtime->version(&probe.lent, result->runtime_version, sizeof(result->runtime_version));
    if (runtime->reader)
        runtime->reader->survey(&probe.lent, &result->runtime_facts);
    if (runtime->gc_points)
        points_find(image, tables, result);
}
