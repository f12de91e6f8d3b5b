#include "tests/unit/daemon/stack.h"

#define CODE_START 0x400000
#define FUNCTIONS_MAX 128

struct stack stack;
struct finish walk;

static struct {
    enum unwind_place place;
    struct unwind_rule rule;
} functions[FUNCTIONS_MAX];
static size_t n_functions;

uint64_t function(enum unwind_place place, struct unwind_rule rule) {
    ck_assert_uint_lt(n_functions, FUNCTIONS_MAX);
    functions[n_functions].place = place;
    functions[n_functions].rule = rule;
    return CODE_START + n_functions++ * FUNCTION_SIZE + FUNCTION_MIDDLE;
}

uint64_t native(struct unwind_rule rule) {
    return function(UNWIND_PLACE_NATIVE, rule);
}

uint64_t generated(void) {
    return function(UNWIND_PLACE_GENERATED, NO_RULE);
}

uint64_t root(void) {
    return native((struct unwind_rule){.kind = UNWIND_ROOT});
}

struct unwind_rule frame_of(int words) {
    return (struct unwind_rule){.kind = UNWIND_CFA,
                                .cfa_register = ARCH_REGISTER_SP,
                                .cfa_offset = words * WORD,
                                .ra = -WORD};
}

static int find(void *unused, uint64_t address, struct unwind_rule *rule) {
    uint64_t index = (address - CODE_START) / FUNCTION_SIZE;

    if (index >= n_functions)
        return UNWIND_PLACE_NOT_CODE;
    *rule = functions[index].rule;
    return functions[index].place;
}

void interrupt(uint64_t pc, uint64_t fp) {
    static uint64_t frames[COLLECTOR_DEPTH_MAX];

    stack = (struct stack){{{.known = UNWIND_ALL_REGISTERS, .walker = PROFILE_WALKER_REGISTERS},
                            SLOT(0),
                            sizeof(stack.words)}};
    stack.copy.missing = ~0U << sizeof(stack.words) / ARCH_PAGE_SIZE; /* the stack ends there */
    stack.copy.state.registers[ARCH_REGISTER_PC] = pc;
    stack.copy.state.registers[ARCH_REGISTER_SP] = SLOT(0);
    stack.copy.state.registers[ARCH_REGISTER_FP] = fp;
    walk = (struct finish){find, .frames = frames, .depth = G_N_ELEMENTS(frames)};
}

void expect_frames(enum profile_end end, const uint64_t *frames, size_t count) {
    walk.n_frames = 0;
    ck_assert(finish_walk(&walk, &stack.copy));
    ck_assert_str_eq(profile_end_names[walk.end], profile_end_names[end]);
    ck_assert_uint_eq(walk.n_frames, count);
    ck_assert_mem_eq(walk.frames, frames, count * sizeof(*frames));
}
