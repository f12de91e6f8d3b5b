/*
 * Finds a binary and its debug files. Each is taken only if it proves to be the one wanted, and
 * only regular files are opened. The caller owns what is returned, which is NULL if nothing fits.
 */
#pragma once

#include "client/native/download.h"
#include "client/native/file.h"

/* Borrows everything. */
struct search {
    const char *path;
    const char *build_id; /* or "" */
    int our_root;
    int their_root;            /* of a process that ran it, or negative */
    struct download *download; /* or NULL */
    uint64_t started;          /* a binary with no build id must be older than this wall time */
    uid_t uid;                 /* of that process */
};

struct file *search_binary(const struct search *search);
struct file *search_served_binary(const struct search *search);

/* `binary` may be NULL. These two ask debuginfod last. */
struct file *search_debug_file(const struct search *search, const struct file *binary);

/* The build id (g_free) of the file in which dwz put what `debug` shares with others, or NULL. */
char *search_shared_id(const struct file *debug);
struct file *search_shared_file(const struct search *search, const struct file *debug);
