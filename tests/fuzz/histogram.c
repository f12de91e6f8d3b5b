/* The class histogram that a JVM prints. */
#include "client/heap/histogram.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(CensusTally) tally = census_tally_new();
    FILE *text = fdopen(fuzz_file(data, size), "r");

    rewind(text);
    if (histogram_read(text, tally) == 0)
        g_variant_unref(g_variant_ref_sink(census_tally_value(tally, &(struct census_method){""})));
    fclose(text);
    return 0;
}
