#include "daemon/runtime/cpython/cpython.h"

#include <glib.h>
#include <stdio.h>

void cpython_read_version(const struct runtime_probe *probe, char *version, size_t size) {
    struct {
        uint8_t level, micro, minor, major;
    } parts;

    if (probe->read(probe, "Py_Version", &parts, sizeof(parts)))
        snprintf(version, size, "%u.%u.%u", parts.major, parts.minor, parts.micro);
}

static void survey(const struct runtime_probe *probe, struct runtime_facts *out) {
    struct cpython_facts facts = {
        .runtime = probe->address(probe, "_PyRuntime"),
        .evaluator = probe->address(probe, "_PyEval_EvalFrameDefault"),
        .code_type = probe->address(probe, "PyCode_Type"),
        .string_type = probe->address(probe, "PyUnicode_Type"),
        .bytes_type = probe->address(probe, "PyBytes_Type"),
        .frame_type = probe->address(probe, "PyFrame_Type"),
    };

    probe->read(probe, "Py_Version", &facts.version, sizeof(facts.version));
    memcpy(out, &facts, sizeof(facts));
}

static int open_reader(const struct runtime_facts *surveyed, uint64_t bias, struct memory *memory,
                       struct runtime_layout *out, void **own, const char **problem) {
    struct cpython_facts facts;
    struct cpython_layout layout;

    memcpy(&facts, surveyed, sizeof(facts));

    int result = cpython_find_layout(&facts, bias, memory, &layout, problem);
    if (result < 0)
        return result;
    memcpy(out, &layout, sizeof(layout));
    *own = g_memdup2(&layout, sizeof(layout));
    return 0;
}

static struct code *read_code(void *own, struct memory *memory, const struct runtime_note *note) {
    return cpython_read_code(own, memory, note);
}

const struct runtime_reader cpython_reader = {RUNTIME_CPYTHON, survey, open_reader, read_code,
                                              g_free};
