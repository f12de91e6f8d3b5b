/*
 * locate PATH BUILD_ID: for each address in hex on stdin, prints a line with the chain there, as
 * NAME TAB FILE TAB LINE TAB for each function. Tests compare that with an oracle.
 */
#include <stdio.h>
#include <stdlib.h>

#include "client/native/native.h"

int main(int argc, char **argv) {
    if (argc != 3)
        return EXIT_FAILURE;

    g_autoptr(Natives) natives = natives_new(true);
    struct native *native = natives_find(natives, &(struct profile_process){0}, argv[1], argv[2]);

    for (char line[64]; fgets(line, sizeof(line), stdin); putchar('\n')) {
        const struct native_chain *chain = native_locate(native, strtoull(line, NULL, 16));

        for (uint32_t i = 0; chain && i < chain->count; i++)
            printf("%s\t%s\t%u\t", chain->places[i].name, chain->places[i].source_script,
                   chain->places[i].source_line);
    }
    natives_warn(natives);
    return EXIT_SUCCESS;
}
