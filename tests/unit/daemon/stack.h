/* A made-up thread for the walker: functions with one rule each, and a copy of its stack. */
#pragma once

#include <glib.h>

#include "daemon/unwind/finish.h"
#include "tests/unit/unit.h"

#define STACK_WORDS 512
#define WORD 8
#define SLOT(index) (UINT64_C(0x7ffc00000000) + WORD * (uint64_t)(index))
#define FUNCTION_SIZE 0x1000
#define FUNCTION_MIDDLE (FUNCTION_SIZE / 2)
#define NO_RULE ((struct unwind_rule){.kind = UNWIND_NONE})

/* Frames are found as their callers left them, one byte into the call. */
#define LEAF(address) UNWIND_FRAME(address, PROFILE_WALKER_REGISTERS)
#define CALLER(address, walker) UNWIND_FRAME((address)-1, PROFILE_WALKER_##walker)

extern struct stack {
    struct collector_copy copy;
    uint64_t words[STACK_WORDS];
} stack;
extern struct finish walk;

/* Each returns the address of the middle of a new function. */
uint64_t function(enum unwind_place place, struct unwind_rule rule);
uint64_t native(struct unwind_rule rule);
uint64_t generated(void);
uint64_t root(void);

/* The rule for a frame of this many words, the last of which is the return address. */
struct unwind_rule frame_of(int words);

/* Clears the stack, and stops the thread at `pc` with its stack pointer at slot 0. */
void interrupt(uint64_t pc, uint64_t fp);

void expect_frames(enum profile_end end, const uint64_t *frames, size_t count);
#define EXPECT(end, ...)                                                                           \
    expect_frames(PROFILE_END_##end, (uint64_t[]){__VA_ARGS__},                                    \
                  sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
