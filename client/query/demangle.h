/* C++ and Rust symbols, made readable. A symbol may be hostile: time and output are bounded. */
#pragma once

#include <stdbool.h>

#define DEMANGLE_MAX 16384 /* bytes of output */

/*
 * Returns a new string (g_free): `symbol` itself if it is not mangled or exceeds a bound. With
 * `full`, it has parameter and return types. Uses SIGVTALRM, so the caller has one thread.
 */
char *demangle(const char *symbol, bool full);
