#include "lib/base/installed.h"

#include <glib.h>
#include <stdlib.h>

char *installed_find(const char *installed, const char *built) {
    const char *const places[] = {installed, built};
    g_autofree char *self = realpath("/proc/self/exe", NULL);
    g_autofree char *folder = self ? g_path_get_dirname(self) : NULL;

    for (size_t i = 0; folder && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *candidate = g_canonicalize_filename(places[i], folder);

        if (g_file_test(candidate, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&candidate);
    }
    return NULL;
}
