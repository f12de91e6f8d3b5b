/* Apart from fuzz.c, since the worker and the code map each have a struct span. */
#include "daemon/worker/image.h"
#include "tests/fuzz/fuzz.h"

void fuzz_image(void (*use)(struct image *image), const uint8_t *data, size_t size) {
    g_autofree void *copy = g_memdup2(data, size);
    g_autofree struct image *image = image_borrow(copy, size);

    if (!image)
        return;
    if (image->code_size < FUZZ_CODE_MAX)
        use(image);
    g_array_unref(image->segments);
    g_array_unref(image->sections);
    g_array_unref(image->ranges);
    elf_end(image->elf);
}
