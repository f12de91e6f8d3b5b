#include "daemon/runtime/v8/function.h"

#include "daemon/runtime/v8/isolate.h"
#include "daemon/runtime/v8/positions.h"
#include "daemon/runtime/v8/v8.h"

#define SCRIPT_FUNCTIONS 88
#define INTERPRETER_DATA_BYTECODE 8

/*
 * After its fixed fields a ScopeInfo has, each only if it needs them: the number of module
 * variables, names and then details of context locals, a class variable, the function's name with
 * a slot number, and an inferred name. Its start and end come before all these or after them.
 */
#define SCOPE_FLAGS 8
#define SCOPE_N_LOCALS 24
#define SCOPE_VARIABLE_PART 32
#define SCOPE_INLINE_NAMES_LIMIT 75 /* so many are in a table instead */

#define SCOPE_TYPE_MASK 15
#define SCOPE_HAS_CLASS_VARIABLE (1U << 10)
#define SCOPE_HAS_NAME (3U << 12)
#define SCOPE_HAS_INFERRED_NAME (1U << 14)

/* Where its fields are; 0 for one that it lacks. */
struct scope {
    uint64_t name;
    uint64_t inferred_name;
    uint64_t position;
};

static uint64_t take_words(uint64_t *offset, uint64_t count) {
    *offset += count * V8_WORD;
    return count ? *offset - count * V8_WORD : 0;
}

static struct scope lay_out_scope(const struct v8_heap *heap, uint64_t object) {
    bool position_first = heap->build->scope_starts_with_position;
    uint32_t flags = position_first ? v8_field_u32(heap, object, SCOPE_FLAGS)
                                    : (uint32_t)v8_field_smi(heap, object, SCOPE_FLAGS);
    uint32_t n_locals = (uint32_t)v8_field_smi(heap, object, SCOPE_N_LOCALS);
    uint64_t offset = SCOPE_VARIABLE_PART;
    struct scope scope = {0};

    if (position_first)
        scope.position = take_words(&offset, 2);
    if (heap->build->module_scope_type)
        take_words(&offset, (flags & SCOPE_TYPE_MASK) == heap->build->module_scope_type);
    take_words(&offset, n_locals < SCOPE_INLINE_NAMES_LIMIT ? n_locals : 1);
    take_words(&offset, n_locals);
    take_words(&offset, (flags & SCOPE_HAS_CLASS_VARIABLE) != 0);
    scope.name = take_words(&offset, flags & SCOPE_HAS_NAME ? 2 : 0);
    scope.inferred_name = take_words(&offset, (flags & SCOPE_HAS_INFERRED_NAME) != 0);
    if (!position_first)
        scope.position = offset;
    return scope;
}

static char *read_name(const struct v8_heap *heap, uint64_t scope, uint64_t offset) {
    uint64_t string = offset ? v8_field(heap, scope, offset) : 0;
    char *name = v8_string(heap, string);

    v8_require(heap, !offset || v8_field(heap, scope, offset) == string);
    return name;
}

static char *name_in_scope(const struct v8_heap *heap, uint64_t object, struct scope scope) {
    g_autofree char *name = read_name(heap, object, scope.name);

    return *name ? g_steal_pointer(&name) : read_name(heap, object, scope.inferred_name);
}

char *v8_function_name(const struct v8_heap *heap, uint64_t shared) {
    uint64_t object = v8_field(heap, shared, heap->build->shared_scope);

    /* Until it is compiled, the name is in the place of the scope. */
    if (!v8_is(heap, object, V8_SCOPE))
        return v8_string(heap, object);
    return name_in_scope(heap, object, lay_out_scope(heap, object));
}

static void describe(struct v8_function *function, const struct v8_heap *heap) {
    uint64_t object = v8_field(heap, function->shared, heap->build->shared_scope);
    struct scope scope = lay_out_scope(heap, v8_as(heap, object, V8_SCOPE));
    struct v8_known_function *known = &function->known;

    known->first = v8_field_smi(heap, object, scope.position);
    known->last = v8_field_smi(heap, object, scope.position + V8_WORD);

    g_autofree char *name = name_in_scope(heap, object, scope);
    const char *script = function->script->name;
    struct v8_place start = v8_script_place(function->script, known->first);
    known->column = start.column;
    known->owner = v8_owner(name, strlen(name), script, strlen(script), start.line,
                            v8_build_omits_columns(heap->build, heap->memory) ? 0 : start.column);
    v8_require(heap, known->first <= known->last &&
                         v8_field(heap, function->shared, heap->build->shared_scope) == object);
}

static struct v8_script *script_of(struct v8_function *function, const struct v8_heap *heap,
                                   struct v8_scripts *scripts, uint32_t thread) {
    if (v8_is(heap, function->script_object, V8_DEBUG_INFO))
        function->script_object = v8_field(heap, function->script_object, V8_DEBUG_INFO_SCRIPT);
    return v8_scripts_get(scripts, heap, thread, v8_as(heap, function->script_object, V8_SCRIPT));
}

bool v8_function_read(struct v8_function *function, const struct v8_heap *heap,
                      struct v8_scripts *scripts, uint32_t thread, uint64_t shared,
                      const struct v8_function *neighbour) {
    const struct v8_layout *layout = &heap->build->layout;

    function->shared = v8_as(heap, shared, V8_SHARED);
    function->script_object = v8_field(heap, shared, layout->shared_script);
    function->data = v8_field(heap, shared, V8_SHARED_DATA);
    function->literal_id = v8_field_u32(heap, shared, layout->shared_literal_id);
    function->flags =
        v8_field_u32(heap, shared, layout->shared_literal_id - V8_FLAGS_TO_LITERAL_ID);
    function->script = neighbour && neighbour->script_object == function->script_object
                           ? g_rc_box_acquire(neighbour->script)
                           : script_of(function, heap, scripts, thread);
    if (!function->script)
        return false;

    const struct v8_known_function *known =
        v8_script_function(function->script, function->literal_id);
    if (known) {
        function->known = *known;
        function->known.owner = code_owner_copy(&known->owner);
    } else {
        describe(function, heap);
    }
    /* Once for each script, as a check of the layout. */
    if (!g_hash_table_size(function->script->functions))
        v8_function_require_live(function, heap, scripts);
    return !heap->memory->failed;
}

struct v8_function v8_function_copy(const struct v8_function *function) {
    struct v8_function copy = *function;

    copy.script = g_rc_box_acquire(function->script);
    copy.known.owner = code_owner_copy(&function->known.owner);
    copy.positions = function->positions ? g_array_ref(function->positions) : NULL;
    return copy;
}

void v8_function_require_live(const struct v8_function *function, const struct v8_heap *heap,
                              struct v8_scripts *scripts) {
    uint64_t script = function->script_object;

    v8_require_live(heap, script, &scripts->root, &function->script->slot);
    v8_require(heap, (uint32_t)v8_field_smi(heap, script, V8_SCRIPT_ID) == function->script->id);
    v8_require(heap, v8_element(heap, v8_field(heap, script, SCRIPT_FUNCTIONS),
                                function->literal_id) == (function->shared | V8_WEAK_TAG));
}

void v8_function_clear(struct v8_function *function) {
    code_owner_clear(&function->known.owner);
    v8_script_unref(function->script);
    g_clear_pointer(&function->positions, g_array_unref);
}

uint64_t v8_function_bytecode(struct v8_function *function, const struct v8_heap *heap) {
    uint64_t data = function->data;

    if (function->bytecode)
        return function->bytecode;
    if (v8_is(heap, data, V8_CODE))
        data = v8_field(heap, data, heap->build->layout.code_deopt_data);
    if (v8_is(heap, data, V8_INTERPRETER_DATA))
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return function->bytecode = v8_is(heap, data, V8_BYTECODE) ? data : 0;
}

const GArray *v8_function_positions(struct v8_function *function, const struct v8_heap *heap) {
    if (!function->positions)
        function->positions = v8_positions_read(heap, v8_function_bytecode(function, heap),
                                                heap->build->bytecode_positions, 1);
    return function->positions;
}
