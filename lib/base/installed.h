/* Finds the files that come with this program, wherever it has been put. */
#pragma once

/*
 * Both paths start from this program's folder: one for an installation, and one for a build tree.
 * Returns the one that leads to a file, as a new absolute path, or NULL.
 */
char *installed_find(const char *installed, const char *built);
