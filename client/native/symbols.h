/* The symbols of an untrusted binary and its debug file, by address. It borrows from both. */
#pragma once

#include "client/native/file.h"
#include "client/native/native.h"

struct symbols;

/* Either file may be NULL. */
struct symbols *symbols_new(const struct file *binary, const struct file *debug);
void symbols_free(struct symbols *symbols);

const struct native_symbol *symbols_find(struct symbols *symbols, uint64_t address);

/* Maps each slot that the dynamic linker fills to a borrowed name. `binary` may be NULL. */
GHashTable *symbols_list_imports(const struct file *binary);
