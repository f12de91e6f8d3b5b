#include "client/render/forks.h"

#define FORK_WIDTH 2

struct forks forks_new(size_t width) {
    return (struct forks){width / 3 / FORK_WIDTH, g_array_new(false, false, sizeof(bool)),
                          g_array_new(false, false, sizeof(guint))};
}

void forks_clear(struct forks *forks) {
    g_clear_pointer(&forks->open, g_array_unref);
    g_clear_pointer(&forks->counts, g_array_unref);
}

static char *draw(const struct forks *forks, bool is_branch) {
    guint n_forks = forks->open->len, step = forks->max / 2, first = 0;
    GString *text = g_string_new(NULL);

    /* Shifting in large steps keeps neighbouring lines aligned. */
    if (n_forks > forks->max) {
        first = (n_forks - forks->max + step - 1) / step * step;
        g_string_append_printf(text, "[%u]", first);
    }
    for (guint i = first; i < n_forks; i++) {
        bool more = g_array_index(forks->open, bool, i);

        if (is_branch && i + 1 == n_forks)
            g_string_append(text, more ? "├ " : "└ ");
        else
            g_string_append(text, more ? "│ " : "  ");
    }
    return g_string_free(text, false);
}

char *forks_next(struct forks *forks, uint32_t depth, bool first, bool last) {
    bool is_branch = depth > 0 && !(first && last);
    bool more = !last;

    g_array_set_size(forks->counts, depth);
    g_array_set_size(forks->open, depth ? g_array_index(forks->counts, guint, depth - 1) : 0);
    if (is_branch)
        g_array_append_val(forks->open, more);
    g_array_append_val(forks->counts, forks->open->len);
    return draw(forks, is_branch);
}
