#include "client/native/describe.h"

#include <dwarf.h>

#include "client/native/sections.h"
#include "client/native/symbols.h"

#define SCOPES_MAX 64

struct describer {
    struct debug_files files;
    bool with_lines;
    struct units *units;     /* or NULL */
    struct symbols *symbols; /* once they are needed */
    GHashTable *names;       /* by the place of an origin in memory */
    GHashTable *paths;       /* by libdw's own string */
};

struct describer *describer_new(const struct debug_files *files, bool with_lines) {
    const struct file *source = file_has_dwarf(files->binary) ? files->binary : files->debug;
    Dwarf *dwarf = file_has_dwarf(source) ? sections_open(source, with_lines) : NULL;
    struct describer describer = {
        .files = *files,
        .with_lines = with_lines,
        .names = g_hash_table_new(NULL, NULL),
        .paths = g_hash_table_new(NULL, NULL),
    };

    if (file_has_dwarf(source) && !dwarf)
        return NULL;
    if (dwarf && files->shared)
        dwarf_setalt(dwarf, sections_open(files->shared, with_lines));
    if (dwarf)
        describer.units = units_new(dwarf);
    return g_memdup2(&describer, sizeof(describer));
}

GArray *describer_extents(const struct describer *describer, size_t most) {
    GArray *extents = g_array_new(false, false, sizeof(struct extent));

    if (describer->units)
        units_list_extents(describer->units, extents, most);
    return extents;
}

static const char *symbol_at(struct describer *describer, uint64_t address) {
    if (!describer->symbols)
        describer->symbols = symbols_new(describer->files.binary, describer->files.debug);

    const struct native_symbol *symbol = symbols_find(describer->symbols, address);
    return symbol ? symbol->name : NULL;
}

static const char *string_of(Dwarf_Die *entry, unsigned name) {
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}));
}

static uint32_t number_of(Dwarf_Attribute *attribute) {
    Dwarf_Word number;

    return dwarf_formudata(attribute, &number) == 0 ? (uint32_t)number : 0;
}

/* Finds the child of `scope` that is `entry` or holds it. */
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *entry) {
    Dwarf_Die child;

    if (dwarf_child(scope, &child) != 0)
        return false;
    do
        *scope = child;
    while (dwarf_siblingof(&child, &child) == 0 && child.addr <= entry->addr);
    return true;
}

/* GCC gives no mangled name to what is local to a unit. */
static char *qualified_name(Dwarf_Die *origin) {
    GString *name = g_string_new(NULL);
    Dwarf_Die scope;

    dwarf_diecu(origin, &scope, NULL, NULL);
    for (int i = 0; i < SCOPES_MAX && step_towards(&scope, origin) && scope.addr != origin->addr;
         i++) {
        int tag = dwarf_tag(&scope);
        const char *unnamed = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";

        if (tag != DW_TAG_lexical_block)
            g_string_append_printf(name, "%s::", dwarf_diename(&scope) ?: unnamed);
    }
    g_string_append(name, dwarf_diename(origin));
    return g_string_free(name, false);
}

static bool is_cplusplus(int language) {
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* Its length without what marks a clone or a part, as in "f.constprop.0" and "f.cold". */
static size_t stem_length(const char *symbol) {
    static const char *const marks[] = {".cold",  ".constprop.", ".isra.",     ".llvm.",
                                        ".part.", ".lto_priv.",  ".localalias"};
    size_t length = strlen(symbol);

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        const char *mark = strstr(symbol, marks[i]);

        length = mark ? MIN(length, (size_t)(mark - symbol)) : length;
    }
    return length;
}

/* That of the function itself is the alias that people know: malloc, not __libc_malloc. */
static const char *symbol_of(struct describer *describer, const Dwarf_Die *origin) {
    const char *clone = NULL;

    for (const GSList *copy = units_copies_of(describer->units, origin); copy; copy = copy->next) {
        const char *symbol = symbol_at(describer, GPOINTER_TO_SIZE(copy->data));

        if (symbol && !symbol[stem_length(symbol)])
            return symbol;
        clone = symbol ?: clone;
    }
    return clone ? g_strndup(clone, stem_length(clone)) : NULL;
}

static const char *function_name(struct describer *describer, Dwarf_Die *entry, int language) {
    const char *linkage =
        string_of(entry, DW_AT_linkage_name) ?: string_of(entry, DW_AT_MIPS_linkage_name);

    if (linkage && (g_str_has_prefix(linkage, "_Z") || g_str_has_prefix(linkage, "_R")))
        return linkage;
    if (language == DW_LANG_Go)
        return dwarf_diename(entry) ?: "";

    Dwarf_Die origin = units_origin(entry);
    const char *name = g_hash_table_lookup(describer->names, origin.addr);
    if (name)
        return name;

    name = symbol_of(describer, &origin);
    if (!name && dwarf_diename(&origin) && is_cplusplus(language))
        name = qualified_name(&origin);
    name = name ?: dwarf_diename(&origin) ?: "";
    g_hash_table_insert(describer->names, origin.addr, (void *)name);
    return name;
}

/* One header has one path, however each unit came by it. */
static const char *full_path(struct describer *describer, Dwarf_Die *unit, const char *name) {
    if (!name)
        return "";

    char *path = g_hash_table_lookup(describer->paths, name);
    if (path)
        return path;

    const char *folder = string_of(unit, DW_AT_comp_dir) ?: "";
    /* libdw has put the folder in front already if the file is directly in it. */
    bool is_whole = *name == '/' || (g_str_has_prefix(name, folder) && name[strlen(folder)] == '/');
    g_autofree char *joined = g_build_filename(is_whole ? "" : folder, name, NULL);

    path = g_canonicalize_filename(joined, "/");
    path += *joined != '/';
    g_hash_table_insert(describer->paths, (void *)name, path);
    return path;
}

/* The number counts in the unit that has the attribute. In DWARF 5 it may be 0. */
static const char *file_of(struct describer *describer, Dwarf_Attribute *attribute) {
    Dwarf_Files *files;
    Dwarf_Half version;
    Dwarf_Die unit;

    if (!attribute || !describer->with_lines ||
        !dwarf_cu_die(attribute->cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (version < 5 && !number_of(attribute)) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return "";
    return full_path(describer, &unit, dwarf_filesrc(files, number_of(attribute), NULL, NULL));
}

static struct native_place describe_function(struct describer *describer, Dwarf_Die *entry,
                                             int language) {
    Dwarf_Attribute file, line;

    return (struct native_place){
        .name = function_name(describer, entry, language),
        .script = file_of(describer, dwarf_attr_integrate(entry, DW_AT_decl_file, &file)),
        .line = number_of(dwarf_attr_integrate(entry, DW_AT_decl_line, &line)),
        .source_script = "",
    };
}

static size_t describe_entries(struct describer *describer, struct finding *finding,
                               struct native_place *places) {
    int language = dwarf_srclang(finding->unit);
    Dwarf_Attribute file, line;

    for (size_t i = 0; i < finding->depth; i++) {
        Dwarf_Die *entry = &finding->entries[i];

        places[i] = describe_function(describer, entry, language);
        if (i) {
            places[i - 1].source_script =
                file_of(describer, dwarf_attr(entry, DW_AT_call_file, &file));
            places[i - 1].source_line = number_of(dwarf_attr(entry, DW_AT_call_line, &line));
        }
        /* Too deep, or named in a file that is missing: its time stays with the calling line. */
        if (i && (!*places[i].name || i == NATIVE_DEPTH_MAX - 1)) {
            finding->has_line = false;
            return i;
        }
    }
    return finding->depth;
}

size_t describer_find(struct describer *describer, uint64_t address,
                      struct native_place places[NATIVE_DEPTH_MAX]) {
    struct finding finding;
    bool found = describer->units && units_find(describer->units, address, &finding);
    size_t count = found ? describe_entries(describer, &finding, places) : 0;
    Dwarf_Line *row = found && finding.has_line && describer->with_lines
                          ? dwarf_getsrc_die(finding.unit, address)
                          : NULL;
    int line;

    if (!count)
        places[count++] = (struct native_place){"", "", ""};
    if (!*places[0].name)
        places[0].name = symbol_at(describer, address) ?: "";
    if (row && dwarf_lineno(row, &line) == 0 && line > 0) {
        places[count - 1].source_script =
            full_path(describer, finding.unit, dwarf_linesrc(row, NULL, NULL));
        places[count - 1].source_line = (uint32_t)line;
    }
    return *places[0].name || places[0].source_line ? count : 0;
}
