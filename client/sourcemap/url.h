/* The URLs of scripts, maps and sources. Nothing here opens one. Results are new (g_free). */
#pragma once

#include <stddef.h>

/* The local path that `url` means in the file at the absolute path `base`, or NULL if none. */
char *url_to_path(const char *url, const char *base);

/* What to call a source of the map at `base`: its path, or a bundler's name without the scheme. */
char *url_of_source(const char *root, const char *source, const char *base);

/* Decodes a base64 data URL over itself, and returns its content within `url`; or NULL. */
const void *url_decode_data(char *url, size_t *size);
