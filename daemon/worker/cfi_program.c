#include "daemon/worker/cfi_program.h"

#include <dwarf.h>

#define REMEMBERED_MAX 16
#define OPERAND_MASK 0x3f /* three opcodes carry an operand in their low bits */
#define NEGATE_RA_STATE_WITH_PC 0x2c

struct machine {
    const struct cfi_common *common;
    struct cursor program;
    struct cfi_state state;
    struct cfi_state remembered[REMEMBERED_MAX];
    size_t n_remembered;
};

static size_t place_number(const struct machine *machine, uint64_t reg) {
    if (reg == machine->common->ra_register)
        return CFI_RA;
    if (reg == ARCH_REGISTER_FP)
        return CFI_FP;
    return reg == ARCH_REGISTER_BASE ? CFI_BASE : CFI_UNTRACKED;
}

/* Unsigned, so that absurd operands wrap. */
static int64_t scale(const struct machine *machine, uint64_t factor) {
    return (int64_t)(factor * (uint64_t)machine->common->data_alignment);
}

static struct cursor take_expression(struct cursor *program) {
    return cursor_slice(program, cursor_uleb(program));
}

static bool accept_operation(struct cursor *expression, uint8_t operation) {
    if (!cursor_left(expression) || expression->data[expression->offset] != operation)
        return false;
    return cursor_u8(expression) == operation;
}

static bool is_finished(const struct cursor *expression) {
    return !expression->failed && !cursor_left(expression);
}

/* The rest of the linkers' `sp + 8 + (((pc & 15) >= N) << 3)`. Returns N, or -1. */
static int plt_threshold(struct cursor *expression) {
    static const uint8_t before[] = {DW_OP_breg0 + ARCH_REGISTER_PC, 0, DW_OP_lit15, DW_OP_and};
    static const uint8_t after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
    const void *head = cursor_bytes(expression, sizeof(before));
    uint8_t literal = cursor_u8(expression);
    const void *tail = cursor_bytes(expression, sizeof(after));

    if (!tail || memcmp(head, before, sizeof(before)) != 0 ||
        memcmp(tail, after, sizeof(after)) != 0 || literal < DW_OP_lit0 || literal > DW_OP_lit15)
        return -1;
    return literal - DW_OP_lit0;
}

static void define_cfa_expression(struct cfi_state *state, struct cursor expression) {
    /* Any other first operation gives a number that is no register's. */
    state->cfa_register = (uint8_t)(cursor_u8(&expression) - DW_OP_breg0);
    state->cfa_offset = cursor_sleb(&expression);
    state->cfa_extra = 0;
    state->kind = UNWIND_CFA;
    if (accept_operation(&expression, DW_OP_deref)) {
        state->kind = UNWIND_CFA_LOADED;
        if (accept_operation(&expression, DW_OP_plus_uconst))
            state->cfa_extra = (int64_t)cursor_uleb(&expression);
    } else if (cursor_left(&expression)) {
        state->cfa_extra = plt_threshold(&expression);
        state->kind = state->cfa_extra < 0 ? UNWIND_UNSUPPORTED : UNWIND_PLT;
    }
    if (!is_finished(&expression))
        state->kind = UNWIND_UNSUPPORTED;
}

static void define_cfa_register(struct cfi_state *state, uint64_t reg) {
    state->kind = UNWIND_CFA;
    state->cfa_register = reg;
    state->cfa_extra = 0;
}

static struct cfi_place place_of_expression(struct cursor expression) {
    bool from_fp = accept_operation(&expression, DW_OP_breg0 + ARCH_REGISTER_FP);
    int64_t offset = cursor_sleb(&expression);

    return (struct cfi_place){from_fp && is_finished(&expression) ? CFI_AT_FP : CFI_ELSEWHERE,
                              offset};
}

/* Reads the operands, after the register, of an instruction that says where that register is. */
static struct cfi_place read_place(struct machine *machine, uint8_t opcode, uint64_t reg) {
    struct cursor *program = &machine->program;

    switch (opcode) {
    case DW_CFA_offset_extended:
        return (struct cfi_place){CFI_AT_CFA, scale(machine, cursor_uleb(program))};
    case DW_CFA_offset_extended_sf:
        return (struct cfi_place){CFI_AT_CFA, scale(machine, (uint64_t)cursor_sleb(program))};
    case DW_CFA_GNU_negative_offset_extended:
        return (struct cfi_place){CFI_AT_CFA, scale(machine, -cursor_uleb(program))};
    case DW_CFA_restore_extended:
        return machine->common->initial.places[place_number(machine, reg)];
    case DW_CFA_undefined:
        return (struct cfi_place){CFI_UNDEFINED};
    case DW_CFA_same_value:
        return (struct cfi_place){CFI_SAME};
    case DW_CFA_register:
        return (struct cfi_place){CFI_IN_REGISTER, (int64_t)cursor_uleb(program)};
    case DW_CFA_expression:
        return place_of_expression(take_expression(program));
    case DW_CFA_val_expression:
        take_expression(program);
        return (struct cfi_place){CFI_ELSEWHERE};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_uleb(program);
        return (struct cfi_place){CFI_ELSEWHERE};
    default:
        program->failed = true;
        return (struct cfi_place){CFI_ELSEWHERE};
    }
}

static void move_register(struct machine *machine, uint8_t opcode, uint64_t reg) {
    machine->state.places[place_number(machine, reg)] = read_place(machine, opcode, reg);
}

static void change_state(struct machine *machine, uint8_t opcode) {
    struct cursor *program = &machine->program;
    struct cfi_state *state = &machine->state;

    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* the walker strips every address, signed or not */
    case NEGATE_RA_STATE_WITH_PC:
        break;
    case DW_CFA_def_cfa:
        define_cfa_register(state, cursor_uleb(program));
        state->cfa_offset = (int64_t)cursor_uleb(program);
        break;
    case DW_CFA_def_cfa_sf:
        define_cfa_register(state, cursor_uleb(program));
        state->cfa_offset = scale(machine, (uint64_t)cursor_sleb(program));
        break;
    case DW_CFA_def_cfa_register:
        define_cfa_register(state, cursor_uleb(program));
        break;
    case DW_CFA_def_cfa_offset:
        state->cfa_offset = (int64_t)cursor_uleb(program);
        break;
    case DW_CFA_def_cfa_offset_sf:
        state->cfa_offset = scale(machine, (uint64_t)cursor_sleb(program));
        break;
    case DW_CFA_def_cfa_expression:
        define_cfa_expression(state, take_expression(program));
        break;
    case DW_CFA_remember_state:
        if (machine->n_remembered < REMEMBERED_MAX)
            machine->remembered[machine->n_remembered++] = *state;
        else
            program->failed = true;
        break;
    case DW_CFA_restore_state:
        if (machine->n_remembered)
            *state = machine->remembered[--machine->n_remembered];
        else
            program->failed = true;
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        break;
    default:
        move_register(machine, opcode, cursor_uleb(program));
    }
}

/* Runs one instruction. Returns how far it advances in the code, in units of its alignment. */
static uint32_t step(struct machine *machine) {
    uint8_t opcode = cursor_u8(&machine->program);

    switch (opcode & ~OPERAND_MASK ?: opcode) {
    case DW_CFA_advance_loc:
        return opcode & OPERAND_MASK;
    case DW_CFA_advance_loc1:
        return cursor_u8(&machine->program);
    case DW_CFA_advance_loc2:
        return cursor_u16(&machine->program);
    case DW_CFA_advance_loc4:
        return cursor_u32(&machine->program);
    case DW_CFA_offset:
        move_register(machine, DW_CFA_offset_extended, opcode & OPERAND_MASK);
        return 0;
    case DW_CFA_restore:
        move_register(machine, DW_CFA_restore_extended, opcode & OPERAND_MASK);
        return 0;
    default:
        change_state(machine, opcode);
        return 0;
    }
}

static bool fits_slot(int64_t offset) {
    return offset > UNWIND_LOST && offset <= INT16_MAX;
}

static int16_t slot_of(const struct cfi_place *place, uint16_t at_fp, uint16_t *flags) {
    if (place->how == CFI_SAME)
        return UNWIND_SAME;
    if (!fits_slot(place->value))
        return UNWIND_LOST;
    if (place->how == CFI_AT_FP)
        *flags |= at_fp;
    else if (place->how != CFI_AT_CFA || place->value == UNWIND_SAME)
        return UNWIND_LOST;
    return (int16_t)place->value;
}

static struct unwind_rule rule_of(const struct cfi_state *state) {
    static const struct cfi_place linked = {CFI_IN_REGISTER, ARCH_REGISTER_RETURN};
    const struct cfi_place *ra =
        state->places[CFI_RA].how == CFI_SAME ? &linked : &state->places[CFI_RA];
    bool in_register = ra->how == CFI_IN_REGISTER && (uint64_t)ra->value < ARCH_REGISTER_PC;

    if (ra->how == CFI_UNDEFINED)
        return (struct unwind_rule){.kind = UNWIND_ROOT};
    if (state->kind == UNWIND_UNSUPPORTED || state->cfa_register >= ARCH_REGISTER_PC ||
        state->cfa_offset != (int32_t)state->cfa_offset || !fits_slot(state->cfa_extra) ||
        !(in_register || (ra->how == CFI_AT_CFA && fits_slot(ra->value))))
        return (struct unwind_rule){.kind = UNWIND_UNSUPPORTED};

    struct unwind_rule rule = {
        .kind = state->kind,
        .cfa_register = (uint8_t)state->cfa_register,
        .cfa_offset = (int32_t)state->cfa_offset,
        .cfa_extra = (int16_t)state->cfa_extra,
        .ra = (int16_t)ra->value,
        .flags = in_register ? UNWIND_RA_IN_REGISTER : 0,
    };
    rule.fp = slot_of(&state->places[CFI_FP], UNWIND_FP_AT_FP, &rule.flags);
    rule.base = slot_of(&state->places[CFI_BASE], UNWIND_BASE_AT_FP, &rule.flags);
    return rule;
}

/* Field by field, because clearing the remembered states would cost more than most FDEs do. */
static void start_machine(struct machine *machine, const struct cfi_common *common,
                          struct cursor program) {
    machine->common = common;
    machine->program = program;
    machine->state = common->initial;
    machine->n_remembered = 0;
}

bool cfi_program_start(struct cfi_common *common, struct cursor program) {
    struct machine machine;

    common->initial = (struct cfi_state){.kind = UNWIND_UNSUPPORTED};
    start_machine(&machine, common, program);
    while (cursor_left(&machine.program))
        step(&machine);
    common->initial = machine.state;
    return !machine.program.failed;
}

void cfi_program_run(const struct cfi_common *common, struct cursor program,
                     const struct span *code, struct table_builder *builder) {
    struct machine machine;

    start_machine(&machine, common, program);
    for (uint64_t offset = code->start; offset < span_end(code);) {
        uint64_t advance = 0;

        while (!advance && cursor_left(&machine.program))
            advance = step(&machine) * common->code_alignment;
        if (machine.program.failed)
            machine.state = (struct cfi_state){.kind = UNWIND_UNSUPPORTED};

        struct unwind_rule rule = rule_of(&machine.state);
        if (!table_builder_add(builder, offset, &rule) || !advance)
            return;
        offset += advance;
    }
}
