/* The frames, registers and instructions of HotSpot on x86-64. */
#pragma once

/* In the interpreter and in adapters. */
enum {
    HOTSPOT_REGISTER_RETURN = 0,     /* rax, while a method's locals are pushed */
    HOTSPOT_REGISTER_METHOD = 3,     /* rbx, on entry to a method */
    HOTSPOT_REGISTER_EXIT_SP = 3,    /* and on exit */
    HOTSPOT_REGISTER_BYTECODE = 13,  /* r13 */
    HOTSPOT_REGISTER_SENDER_SP = 13, /* on entry */
    HOTSPOT_REGISTER_EXIT_PC = 13,   /* on exit */
};

/* How far below its frame pointer an interpreted frame keeps these. */
#define HOTSPOT_FRAME_SENDER_SP (1 * ARCH_WORD)
#define HOTSPOT_FRAME_METHOD (3 * ARCH_WORD)
#define HOTSPOT_FRAME_LOCALS (7 * ARCH_WORD)
#define HOTSPOT_FRAME_BYTECODE (8 * ARCH_WORD)
/* And the stub by which native code calls Java, this. */
#define HOTSPOT_FRAME_CALL_WRAPPER (6 * ARCH_WORD)

/* A JavaFrameAnchor: the newest Java frame of a thread that has left Java. */
struct hotspot_anchor {
    uint64_t sp;
    uint64_t pc; /* if 0, it is the return address under `sp` */
    uint64_t fp;
};

/* Generational ZGC sets one of four bits, and the address begins just above that one. */
#define HOTSPOT_COLOUR_FIRST 12
#define HOTSPOT_COLOURS 4

static __always_inline uint64_t hotspot_uncolour(uint64_t pointer) {
    for (int bit = HOTSPOT_COLOUR_FIRST; bit < HOTSPOT_COLOUR_FIRST + HOTSPOT_COLOURS; bit++)
        if (pointer >> bit & 1)
            return pointer >> (bit + 1);
    return 0;
}

#define HOTSPOT_STACK_ALIGNMENT 16
#define HOTSPOT_CODE_BEHIND 8
#define HOTSPOT_CODE_AHEAD 88

/* The machine code around a pc. Patterns below are little-endian, so they read backwards. */
struct hotspot_code {
    uint64_t behind;
    uint8_t ahead[HOTSPOT_CODE_AHEAD + sizeof(uint64_t)];
};

#define HOTSPOT_PUSH_FP 0x55
#define HOTSPOT_POP_FP 0x5d
#define HOTSPOT_RET 0xc3
#define HOTSPOT_LEAVE 0xc9
#define HOTSPOT_POP_R13 0x5d41
#define HOTSPOT_SET_FP 0xec8b48          /* mov %rsp,%rbp */
#define HOTSPOT_GROW_SHORT 0xec8348      /* sub $imm8,%rsp */
#define HOTSPOT_GROW_LONG 0xec8148       /* sub $imm32,%rsp */
#define HOTSPOT_SHRINK_SHORT 0xc48348    /* add $imm8,%rsp */
#define HOTSPOT_SHRINK_LONG 0xc48148     /* add $imm32,%rsp */
#define HOTSPOT_POLL_SHORT 0x673b49      /* cmp disp8(%r15),%rsp */
#define HOTSPOT_POLL_LONG 0xa73b49       /* cmp disp32(%r15),%rsp */
#define HOTSPOT_SAVE_FP_SHORT 0x246c8948 /* mov %rbp,disp8(%rsp) */
#define HOTSPOT_SAVE_FP_LONG 0x24ac8948  /* mov %rbp,disp32(%rsp) */
#define HOTSPOT_LOAD_SP 0xa78b49         /* mov disp32(%r15),%rsp */

/* What an interrupted instruction shows of its frame. */
enum hotspot_shape {
    HOTSPOT_WHOLE,
    HOTSPOT_UNSAVED, /* whole, but the caller's frame pointer is still in its register */
    HOTSPOT_NONE,    /* the return address is on top */
    HOTSPOT_PUSHED,  /* it is under the caller's frame pointer */
};

static __always_inline uint64_t hotspot_ahead(const struct hotspot_code *code, int at, int size) {
    return *(const uint64_t *)(code->ahead + at) & ((UINT64_C(1) << 8 * size) - 1);
}

static __always_inline uint64_t hotspot_behind(const struct hotspot_code *code, int by, int size) {
    return code->behind >> 8 * (HOTSPOT_CODE_BEHIND - by) & ((UINT64_C(1) << 8 * size) - 1);
}

static __always_inline _Bool hotspot_grows_at(const struct hotspot_code *code, int at) {
    return (hotspot_ahead(code, at, 3) | (HOTSPOT_GROW_SHORT ^ HOTSPOT_GROW_LONG)) ==
           HOTSPOT_GROW_SHORT;
}

/*
 * `left` bytes of the prologue are to come. It checks the class and touches the stack; then either
 * pushes rbp and grows the stack, or grows it and stores rbp; then passes the collector's barrier.
 */
UNWIND_FUNCTION int hotspot_prologue_shape(const struct hotspot_code *code, uint64_t left) {
    if (!code)
        return HOTSPOT_WHOLE;
    if (hotspot_ahead(code, 0, 3) == HOTSPOT_SET_FP ||
        (hotspot_grows_at(code, 0) && (hotspot_behind(code, 1, 1) == HOTSPOT_PUSH_FP ||
                                       hotspot_behind(code, 3, 3) == HOTSPOT_SET_FP)))
        return HOTSPOT_PUSHED;
    if (hotspot_ahead(code, 0, 4) == HOTSPOT_SAVE_FP_SHORT ||
        hotspot_ahead(code, 0, 4) == HOTSPOT_SAVE_FP_LONG)
        return HOTSPOT_UNSAVED;
    for (int at = 0; at < HOTSPOT_CODE_AHEAD && (uint64_t)at < left; at++)
        if (hotspot_grows_at(code, at))
            return HOTSPOT_NONE;
    return HOTSPOT_WHOLE;
}

/* An epilogue shrinks the stack and pops rbp; then it polls and returns, or jumps to a handler. */
static __always_inline enum hotspot_shape hotspot_epilogue_shape(const struct hotspot_code *code) {
    uint64_t next = hotspot_ahead(code, 0, 1);
    _Bool popped = hotspot_behind(code, 1, 1) == HOTSPOT_POP_FP &&
                   (hotspot_behind(code, 5, 3) == HOTSPOT_SHRINK_SHORT ||
                    hotspot_behind(code, 8, 3) == HOTSPOT_SHRINK_LONG);

    if (next == HOTSPOT_POP_FP)
        return HOTSPOT_PUSHED;
    if (next == HOTSPOT_RET || popped || hotspot_ahead(code, 0, 3) == HOTSPOT_POLL_SHORT ||
        hotspot_ahead(code, 0, 3) == HOTSPOT_POLL_LONG ||
        hotspot_behind(code, 4, 3) == HOTSPOT_POLL_SHORT ||
        hotspot_behind(code, 7, 3) == HOTSPOT_POLL_LONG)
        return HOTSPOT_NONE;
    return HOTSPOT_WHOLE;
}

static __always_inline enum hotspot_shape hotspot_stub_shape(const struct hotspot_code *code) {
    if (hotspot_ahead(code, 0, 3) == HOTSPOT_SET_FP)
        return HOTSPOT_PUSHED;
    return hotspot_ahead(code, 0, 1) == HOTSPOT_RET ? HOTSPOT_NONE : HOTSPOT_WHOLE;
}

/* The interpreter has left a frame, and is about to pop the return address. */
static __always_inline _Bool hotspot_has_just_left(const struct hotspot_code *code) {
    return hotspot_behind(code, 1, 1) == HOTSPOT_LEAVE &&
           hotspot_ahead(code, 0, 2) == HOTSPOT_POP_R13;
}

/* Where the oldest of a virtual thread's frames on the stack returns, to fetch more of them. */
static __always_inline _Bool hotspot_is_return_barrier(const struct hotspot_code *code) {
    return hotspot_ahead(code, 0, 3) == HOTSPOT_LOAD_SP;
}

/* That instruction loads the thread's ContinuationEntry. From its bytes, the member's offset. */
static __always_inline uint32_t hotspot_entry_offset(uint64_t instruction) {
    return instruction >> 8 * 3;
}
