/*
 * The client's half of lib/runtime/table.def: what makes each runtime name its code, and what that
 * leaves behind. Every member may be left out.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LAUNCH_LIST_MAX 4

struct launch {
    const char *name;
    const char *marker;

    /*
     * NAME=VALUE. Every command gets these, since any may be a wrapper, so without `program` they
     * must be harmless to every version. A value that the user has set stays as it is, or gets
     * ours after `separator` if there is one.
     */
    const char *variables[LAUNCH_LIST_MAX];
    const char *separator;
    bool extends_default; /* with no value of the user's, ours starts with the separator */
    /* The name and text of a file, in a folder that "%d" in a value stands for. */
    const char *file[2];
    /* These follow the program's name, if the command or its #! line is the runtime itself. */
    const char *arguments[LAUNCH_LIST_MAX];

    /* Regular expressions over the command's words, its script and the environment. */
    const char *asked;     /* the user has seen to it, and the files are theirs: do nothing */
    const char *needs;     /* do nothing without this */
    const char *writes_in; /* do nothing unless this folder, or $VARIABLE, is writable */

    /*
     * A program is this runtime if it has an engine: a file that defines the marker. That is the
     * program itself. If the program holds `host_text`, it may also be a match of the first of
     * `engines` that has any, which are globs from its folder or a $VARIABLE, or else a library.
     */
    const char *host_text;
    const char *engines[LAUNCH_LIST_MAX];

    /*
     * Its usual name, if some versions reject the variables. They are then set only if it is found,
     * among the words of the command and its script or else on the PATH, and if all of the engines
     * that are found accept them. So must those of a program that gets `arguments`.
     */
    const char *program;
    const char *engine_text; /* what an engine that accepts the switch holds */
    /* NULL if the engine is safe with it, or else a constant clause with the reason. */
    const char *(*objection)(const char *engine);

    /*
     * Globs of what each of its processes leaves: "%p" is the pid, "%j" a jitdump that it mapped
     * and "%d" the folder of that. Only what is newer than the process goes, and no full folder.
     */
    const char *litter[LAUNCH_LIST_MAX];
};

extern const struct launch launches[];
extern const size_t n_launches;

/* Whether jitprof-run has a switch for a runtime. `label` is its name, perhaps with a version. */
bool launch_has_switch(const char *label);
