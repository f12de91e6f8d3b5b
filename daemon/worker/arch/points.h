/* What it takes of the machine to find the places for probes. The input is untrusted. */
#pragma once

#include "daemon/gc/point.h"
#include "daemon/worker/arch/code.h"

/* An instruction that goes elsewhere whatever the flags are. Offsets count as the code's do. */
struct transfer {
    enum {
        TRANSFER_CALL,
        TRANSFER_JUMP,
        TRANSFER_RETURN,
    } kind;
    uint32_t start, end;
    uint64_t target; /* or UINT64_MAX if the instruction does not tell */
    bool indirect;   /* `target` is a pointer to it */
};

/* Moves `code` past the next one. If there is none, what is left of it could not be decoded. */
bool code_next_transfer(struct machine_code *code, uint64_t origin, struct transfer *transfer);

/* The first of a USDT probe's arguments: "-4@112(%rsp) ...". May add GC_MEMORY to the site's flags.
 */
bool code_parse_argument(const char *text, struct gc_site *site);
