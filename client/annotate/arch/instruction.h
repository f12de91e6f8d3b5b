/* Decodes and prints single instructions. The bytes are a target's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARCH_REGISTERS 32
#define ARCH_TEXT_MAX 256

extern const uint16_t arch_machine; /* as ELF numbers them */
extern const int arch_stub_length;  /* how many instructions of a PLT stub lead up to its jump */

enum flow {
    FLOW_NEXT,
    FLOW_PADDING,
    FLOW_CALL,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_JUMP,
    FLOW_RETURN,
    FLOW_TRAP,
    FLOW_DATA, /* no instruction */
};

/* An entry is an address if it has 8 bytes, and otherwise a signed distance from the table. */
struct jump_table {
    uint64_t address;   /* 0 if there is none */
    uint32_t n_entries; /* at most; 0 if the code does not tell */
    uint8_t entry_size;
};

/* Addresses are 0 where there is none, or where the code does not tell. */
struct decoded {
    uint8_t size;
    enum flow flow;
    bool unlikely;     /* no compiler would emit it */
    bool rare;         /* few would, but a decoder that is out of step often sees it */
    uint64_t target;   /* of a call or jump */
    uint64_t slot;     /* where that reads its target from */
    uint64_t mentions; /* an address that it loads or accesses */
    uint8_t accessed;  /* how many bytes it accesses there */
    struct jump_table table;
};

/* What the instructions before have left behind. Start it zeroed. */
struct arch_memory {
    uint64_t constants[ARCH_REGISTERS]; /* since the last jump or call */
    uint64_t addresses[ARCH_REGISTERS]; /* the last ever, as a table's is loaded outside its loop */
    uint64_t compared;
    uint32_t n_cases;
    struct jump_table table;
};

/* Returns false unless the bytes start with a valid instruction. */
bool arch_decode(const uint8_t *bytes, size_t size, uint64_t address, struct arch_memory *memory,
                 struct decoded *decoded);

/* For bytes that decode. A `label` that is not NULL stands for the target of a direct jump. */
void arch_format(const uint8_t *bytes, size_t size, uint64_t address, const char *label,
                 char text[ARCH_TEXT_MAX]);
