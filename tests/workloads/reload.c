/* reload SECONDS PLUGIN...: loads, runs and unloads each plugin, and prints where it was. */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        void (*run)(double) = plugin ? dlsym(plugin, "plugin_run") : NULL;
        Dl_info info;

        if (!run || !dladdr(run, &info))
            errx(1, "%s", dlerror());
        printf("%p\n", info.dli_fbase);
        run(strtod(argv[1], NULL));
        dlclose(plugin);
    }
    return 0;
}
