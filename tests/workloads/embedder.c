/* embedder LIBPYTHON: a program of its own, which loads CPython and has it spin until killed. */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: embedder LIBPYTHON");

    void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    void (*initialize)(void) = python ? dlsym(python, "Py_Initialize") : NULL;
    int (*run)(const char *) = initialize ? dlsym(python, "PyRun_SimpleString") : NULL;

    if (!run)
        errx(1, "%s", dlerror());
    initialize();
    return run("while True: pass");
}
