#include "daemon/alloc/programs.h"

#include <errno.h>

#include "daemon/engine/job.h"
#include "daemon/monitor/request.h"
#include "lib/base/fd.h"

static struct program {
    const char *name;
    bool is_tracepoint;
    bool asked;
    bool loading; /* `fd` is the job's */
    int fd;
} programs[ALLOC_PROGRAM_COUNT] = {
    [ALLOC_PROGRAM_REPORTS] = {"on_alloc_report", true},
    [ALLOC_PROGRAM_PROBES] = {"on_alloc_probe"},
};

static void load(void *data) {
    struct program *program = data;

    program->fd = request_call(&(struct request){REQUEST_PROGRAM}, program->name, -1);
    if (program->fd >= 0 && program->is_tracepoint) {
        auto_close int loaded = program->fd;

        program->fd = request_call(&(struct request){REQUEST_TRACEPOINT}, "", loaded);
    }
}

static void on_loaded(void *program) {
    ((struct program *)program)->loading = false;
}

int alloc_program_get(enum alloc_program which) {
    struct program *program = &programs[which];

    if (!program->asked) {
        program->asked = program->loading = true;
        job_submit(load, on_loaded, program);
    }
    return program->loading ? -EINPROGRESS : program->fd;
}

void alloc_programs_unload(void) {
    for (struct program *each = programs; each < programs + ALLOC_PROGRAM_COUNT; each++) {
        if (!each->asked || each->loading)
            continue;
        each->asked = false;
        if (each->fd >= 0)
            job_close(0, &each->fd);
    }
}
