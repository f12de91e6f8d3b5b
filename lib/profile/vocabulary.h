/*
 * The small words of a profile. The numbers are stored, so new ones go at the end.
 * The BPF collector includes this file too.
 */
#pragma once

enum profile_tier {
    PROFILE_TIER_JIT, /* generated code whose runtime did not say */
    PROFILE_TIER_INTERPRETED,
    PROFILE_TIER_BASELINE,
    PROFILE_TIER_OPTIMIZED,
    PROFILE_TIER_REGEXP,
    PROFILE_TIER_STUB,
    PROFILE_TIER_NATIVE,
    PROFILE_TIER_KERNEL,
    PROFILE_TIER_COUNT,
};

/* What a sample is of, and so what its weight is. */
enum profile_kind {
    PROFILE_KIND_CPU,     /* nanoseconds on a CPU */
    PROFILE_KIND_OFF_CPU, /* nanoseconds blocked */
    PROFILE_KIND_ALLOC,   /* bytes allocated */
    PROFILE_KIND_GC,      /* nanoseconds of the collection that this stack set off */
    PROFILE_KIND_COUNT,
};

#define PROFILE_KINDS_ALL ((1U << PROFILE_KIND_COUNT) - 1)

/* Why the walk of a stack ended. The first two are complete stacks. */
enum profile_end {
    PROFILE_END_ROOT,
    PROFILE_END_KERNEL_ONLY, /* a kernel thread, or a process in the middle of exec or exit */
    PROFILE_END_DEPTH_LIMIT,
    PROFILE_END_UNREADABLE_STACK,
    PROFILE_END_NOT_CODE,         /* a return address lies in no executable mapping */
    PROFILE_END_NO_TABLE,         /* the binary could not be read, or not in time */
    PROFILE_END_NO_FRAME_POINTER, /* code with neither unwind information nor a frame pointer */
    PROFILE_END_UNSUPPORTED_RULE, /* unwind information that the walker cannot follow */
    PROFILE_END_STACK_COPY_SHORT, /* the daemon finished the walk and ran out of copied stack */
    PROFILE_END_CODE_REPLACED,    /* the kernel walked by the table of code that was gone */
    PROFILE_END_UNSUPPORTED_ABI,  /* a 32-bit process */
    PROFILE_END_RUNTIME_FRAME,    /* a runtime's frame, in a state that cannot be stepped from */
    PROFILE_END_COUNT,
};

/* How a frame was found. */
enum profile_walker {
    PROFILE_WALKER_REGISTERS, /* the interrupted instruction */
    PROFILE_WALKER_KERNEL,
    PROFILE_WALKER_EH_FRAME,
    PROFILE_WALKER_FRAME_POINTER,
    PROFILE_WALKER_JIT_RULE,
    PROFILE_WALKER_INFERRED, /* from the machine code, where nothing else describes it */
    PROFILE_WALKER_SIGNAL,
    PROFILE_WALKER_INLINED,     /* no machine frame: its caller's code holds it */
    PROFILE_WALKER_RUNTIME,     /* by what the runtime's own structures say of its callee */
    PROFILE_WALKER_INTERPRETER, /* no machine frame: it is on an interpreter's own stack */
    PROFILE_WALKER_SCOPE,       /* no frame at all: a scope that the thread was in */
    PROFILE_WALKER_CLASS,       /* no frame at all: what was allocated, whose size is its address */
    PROFILE_WALKER_COUNT,
};

/* Why a frame has no name. */
enum profile_unnamed {
    PROFILE_NAMED,
    PROFILE_UNNAMED_NO_SYMBOL,     /* the binary has none at this address */
    PROFILE_UNNAMED_NO_BINARY,     /* the binary could not be read, or not in time */
    PROFILE_UNNAMED_NO_CODE_MAP,   /* generated code in a process that names none */
    PROFILE_UNNAMED_NOT_ANNOUNCED, /* generated code that its process has not named, or not yet */
    PROFILE_UNNAMED_AMBIGUOUS,     /* a perf map cannot tell which of several owners it was */
    PROFILE_UNNAMED_NO_MAPPING,
    PROFILE_UNNAMED_UNREAD, /* the runtime moved or freed it, or exited, before it was read */
    PROFILE_UNNAMED_COUNT,
};

/* What a runtime says about how an owner is compiled. */
enum profile_remark {
    PROFILE_REMARK_COMPILED,
    PROFILE_REMARK_DEOPTIMIZED,
    PROFILE_REMARK_NOT_OPTIMIZABLE,
    PROFILE_REMARK_WAITING,
    PROFILE_REMARK_COUNT,
};

/* The keys that JSON output and the docs use. */
extern const char *const profile_tier_names[PROFILE_TIER_COUNT];
extern const char *const profile_end_names[PROFILE_END_COUNT];
extern const char *const profile_walker_names[PROFILE_WALKER_COUNT];
extern const char *const profile_unnamed_names[PROFILE_UNNAMED_COUNT];
extern const char *const profile_remark_names[PROFILE_REMARK_COUNT];

/* Stands for a view of the files: a mount namespace, and the mount and inode of a root in it. */
static inline unsigned profile_root(unsigned mounts, unsigned mount_id, unsigned inode) {
    const unsigned golden_ratio = 0x9e3779b1;

    return (mounts * golden_ratio + mount_id) * golden_ratio + inode;
}

static inline _Bool profile_end_is_complete(enum profile_end end) {
    return end == PROFILE_END_ROOT || end == PROFILE_END_KERNEL_ONLY;
}
