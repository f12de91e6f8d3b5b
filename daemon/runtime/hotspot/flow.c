#include "daemon/runtime/hotspot/flow.h"

#define UNKNOWN UINT32_MAX
#define HOPS_MAX 64

/* Instructions up to a mark or a branch. It ends one byte into a branch or a poll. */
struct run {
    uint32_t end;
    const struct code_line *mark;
    struct hotspot_branch branch; /* if there is no mark */
    uint32_t visitor;             /* the last run, from 1, whose way led through here */
};

void hotspot_add_line(GArray *lines, struct code_line line) {
    const struct code_line *last = &g_array_index(lines, struct code_line, lines->len - 1);

    if (last->line != line.line || last->inlinee != line.inlinee)
        g_array_append_val(lines, line);
}

/* Each mark is on the edge of an instruction, so data in the code misleads only as far as that. */
static GArray *find_runs(const uint8_t *code, uint32_t start, uint32_t size, const GArray *marks) {
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct run));
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(struct hotspot_branch));

    for (guint i = 0; i <= marks->len; i++) {
        const struct code_line *mark =
            i < marks->len ? &g_array_index(marks, struct code_line, i) : NULL;
        uint32_t end = mark ? mark->offset : size;
        /* A call's mark follows it. Any other is at the start of its instruction. */
        bool follows = hotspot_find_branches(code, start, end, g_array_set_size(branches, 0));

        for (guint j = 0; j < branches->len; j++) {
            struct hotspot_branch branch = g_array_index(branches, struct hotspot_branch, j);

            g_array_append_val(runs, ((struct run){branch.offset + 1, .branch = branch}));
        }
        g_array_append_val(runs, ((struct run){end + !follows, mark, {.target = UNKNOWN}}));
        start = end;
    }
    return runs;
}

/* The run that holds `offset`, or the last one, which leads nowhere. */
static struct run *run_at(const GArray *runs, uint32_t offset) {
    size_t low = 0;
    size_t high = runs->len - 1;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (g_array_index(runs, struct run, middle).end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &g_array_index(runs, struct run, low);
}

/* The likely way: compilers lay hot code out straight, so a branch is taken if it goes back. */
static const struct code_line *find_mark(const GArray *runs, uint32_t number) {
    struct run *run = &g_array_index(runs, struct run, number);

    for (int hop = 0; !run->mark && hop < HOPS_MAX; hop++) {
        struct hotspot_branch branch = run->branch;
        bool loops = branch.target <= branch.offset && run->visitor != number + 1;

        run->visitor = number + 1;
        if (branch.falls_through && !loops)
            run++;
        else if (branch.target != UNKNOWN)
            run = run_at(runs, branch.target);
        else
            break;
    }
    return run->mark;
}

void hotspot_spread_marks(const uint8_t *code, uint32_t start, uint32_t size, const GArray *marks,
                          uint32_t last_line, GArray *lines) {
    g_autoptr(GArray) runs = find_runs(code, start, size, marks);

    for (guint i = 0; i < runs->len; i++) {
        const struct code_line *mark = find_mark(runs, i);
        struct code_line line = mark ? *mark : (struct code_line){.line = last_line};
        uint32_t end = g_array_index(runs, struct run, i).end;

        line.offset = start;
        if (start < end)
            hotspot_add_line(lines, line);
        start = MAX(start, end);
    }
}
