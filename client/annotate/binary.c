/* The body of a native function, from its binary. */
#include "client/annotate/body.h"

#define STUB_SIZE_MAX 24

static struct cursor read_constants(void *native, uint64_t address, size_t size) {
    return native_bytes(native, address, size);
}

static const struct locus *locate(const struct body *body, uint32_t offset) {
    const struct entry *host = entries_get(body->tally->loci.entries, body->copy->host);

    return loci_add_native(&body->tally->loci, body->copy->native, host->module, host->name,
                           body->base + offset);
}

static void locate_ahead(const struct body *body, const struct disassembly *disassembly) {
    g_autofree uint64_t *addresses = g_new(uint64_t, disassembly->n_instructions);

    for (uint32_t i = 0; i < disassembly->n_instructions; i++)
        addresses[i] = body->base + body_offset_of(&disassembly->instructions[i]);
    native_locate_ahead(body->copy->native, addresses, disassembly->n_instructions);
}

/* A stub of the PLT has no symbol. It jumps through a slot, perhaps after marking its entry. */
static const char *import_behind(struct native *native, uint64_t address) {
    struct cursor stub = native_bytes(native, address, STUB_SIZE_MAX);
    struct arch_memory memory = {0};
    struct decoded decoded;

    for (int i = 0; i < arch_stub_length && cursor_left(&stub);
         i++, cursor_bytes(&stub, decoded.size)) {
        if (!arch_decode(stub.data + stub.offset, cursor_left(&stub), address + stub.offset,
                         &memory, &decoded))
            break;
        if (decoded.flow != FLOW_NEXT)
            return decoded.flow == FLOW_JUMP ? native_import(native, decoded.slot) : NULL;
    }
    return NULL;
}

static char *name_target(const struct body *body, uint64_t address) {
    struct native *native = body->copy->native;
    const struct native_symbol *symbol = native_symbol(native, address);

    if (symbol)
        return body_name(symbol->name, address - symbol->start);

    const char *import = native_import(native, address) ?: import_behind(native, address);
    return import ? body_name(import, 0) : NULL;
}

struct body body_of_binary(struct tally *tally, const struct copy *copy) {
    const struct spot *first = copy->spots->pdata[0];

    if (!copy->native || native_bytes(copy->native, first->at, 1).failed)
        return (struct body){ABSENCE_NO_BINARY};
    if (native_machine(copy->native) != arch_machine)
        return (struct body){ABSENCE_OTHER_MACHINE};

    const struct native_symbol *symbol = native_symbol(copy->native, first->at);
    if (!symbol || !symbol->size)
        return (struct body){ABSENCE_NO_SYMBOL};
    if (symbol->size > DISASSEMBLY_SIZE_MAX)
        return (struct body){ABSENCE_TOO_LARGE};

    struct cursor bytes = native_bytes(copy->native, symbol->start, symbol->size);
    if (!cursor_left(&bytes))
        return (struct body){ABSENCE_NO_BINARY};
    return (struct body){
        .code = {bytes.data, bytes.size, symbol->start, read_constants, copy->native},
        .base = symbol->start,
        .locate = locate,
        .locate_ahead = locate_ahead,
        .name = name_target,
        .tally = tally,
        .copy = copy,
    };
}
