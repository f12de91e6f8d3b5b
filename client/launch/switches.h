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
     * NAME=VALUE, where "%s" is the folder that share/jitprof is installed as. Every command gets
     * these, since any may be a wrapper, unless `may_reject`. A value that the user has set stays
     * as it is, or gets ours after it if `separators` has a character for that variable.
     */
    const char *variables[LAUNCH_LIST_MAX];
    const char *separators;
    bool extends_default; /* with no value of the user's, ours starts with the separator */
    /* Makes the whole value instead, from the user's or NULL. It returns NULL to set none. */
    char *(*compose)(const char *own);
    /* These follow the program's name, if the command or its #! line is the runtime itself. */
    const char *arguments[LAUNCH_LIST_MAX];
    const char *launcher; /* of the runtime's programs, the only one that takes them */
    bool adds_only_lines; /* they name no code */

    /*
     * A regular expression over the command's words, its scripts and the environment. It finds that
     * the user has seen to it, so that the files are theirs, or wants something that it would
     * break.
     */
    const char *unless;
    const char *writes_in; /* do nothing unless this folder, or $VARIABLE, can hold a dump */

    /*
     * A program is this runtime if it has an engine: a file that defines the marker. That is the
     * program itself. If the program holds one of `host_texts`, it may also be a match of the first
     * of `engines` that has any, which are globs from its folder or a $VARIABLE, or else a library.
     */
    const char *host_texts[LAUNCH_LIST_MAX];
    const char *engines[LAUNCH_LIST_MAX];
    const char *successor; /* a file beside the engine, which it may go on to exec */

    /*
     * Some versions reject the variables. They are then set only if the command or its scripts name
     * the runtime, and all of its engines accept them, as those of one that gets `arguments` must.
     */
    bool may_reject;
    const char *engine_text; /* what an engine that accepts the switch holds */
    /* NULL if the engine is safe with it, or else a constant clause with the reason. */
    const char *(*objection)(const char *engine);

    /*
     * Globs of what each of its processes leaves: "%p" is the pid, "%j" a jitdump that it mapped
     * and "%d" the folder of that. Only what is of the process's time goes, and no full folder.
     */
    const char *litter[LAUNCH_LIST_MAX];
    /* Whether the program's own settings ask for them, of which `file` is the first. */
    bool (*keeps_files)(const char *program, const char *file);

    /* For --alloc, `variable` gets `option` and the path of an agent, found by installed_find(). */
    struct launch_alloc {
        const char *variable;
        const char *option;
        const char *installed;
        const char *built;
        const char *unless; /* as above */
    } alloc;
};

extern const struct launch launches[];
extern const size_t n_launches;

/* Whether a jitdump can be written in `folder`, and mapped as code. */
bool launch_can_hold_code(const char *folder);

/* Whether jitprof-run has a switch for a runtime. */
bool launch_has_switch(const char *name);
