/* A file that is written beside its place, to be renamed into it. There is one at a time. */
#pragma once

/*
 * Creates it with mode 0600. Returns a descriptor or -errno, and its path as a new string, which
 * must last until draft_release(). A signal that ends the program before then removes the file.
 */
int draft_open(const char *final, char **path);
void draft_release(void);
