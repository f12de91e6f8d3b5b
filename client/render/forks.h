/*
 * The lines that join a tree in text. Only a fork indents: an only child stands directly below its
 * parent. Where forks still nest too deeply to leave room for names, the outer ones give way to
 * their number.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* It owns its members. */
struct forks {
    guint max;      /* drawn at once */
    GArray *open;   /* of bool, for each fork above this line: whether more branches follow */
    GArray *counts; /* of guint, by depth: the length of `open` at that node */
};

/* `width` is for the lines and the names after them. */
struct forks forks_new(size_t width);
void forks_clear(struct forks *forks);

/* The lines before the next node, depth first, as a new string (g_free). */
char *forks_next(struct forks *forks, uint32_t depth, bool first, bool last);

#define auto_forks __attribute__((cleanup(forks_clear)))
