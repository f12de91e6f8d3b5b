/* Reads the JVM's switches from its own table of them, wherever they were set. */
#include "daemon/runtime/hotspot/hotspot.h"
#include "daemon/runtime/hotspot/names.h"
#include "daemon/runtime/hotspot/tables.h"

#define FLAGS_MAX 4096

/* Returns 0 or 1, or -1 if it cannot be found. */
static int read_flag(struct hotspot_tables *tables, struct memory *memory, const char *wanted) {
    uint64_t flags = memory_word(memory, STATIC("JVMFlag::flags"));
    uint64_t count = memory_word(memory, STATIC("JVMFlag::numFlags"));
    uint64_t size = OFFSET("JVMFlag");
    uint16_t name_at = OFFSET("JVMFlag::_name"), value_at = OFFSET("JVMFlag::_addr");

    for (uint64_t i = 0; i < MIN(count, FLAGS_MAX) && !tables->lacking && !memory->failed; i++) {
        uint64_t flag = flags + i * size;
        g_autofree char *name = hotspot_c_string(memory, memory_word(memory, flag + name_at));

        if (g_strcmp0(name, wanted) == 0) {
            bool value = memory_uint(memory, memory_word(memory, flag + value_at), 1);

            return memory->failed ? -1 : value;
        }
    }
    return -1;
}

const char *hotspot_attach_obstacle(const struct census_order *order) {
    struct memory memory = memory_over(order->memory);
    struct hotspot_facts facts;

    memcpy(&facts, order->facts, sizeof(facts));

    HOTSPOT_TABLES tables = hotspot_tables_read(&facts, order->bias, &memory);
    int disabled = read_flag(&tables, &memory, "DisableAttachMechanism");
    int no_signals = read_flag(&tables, &memory, "ReduceSignalUsage");
    if (disabled < 0 || no_signals < 0)
        return "its switches cannot be read, so it may not be safe to signal";
    if (disabled)
        return "it runs with -XX:+DisableAttachMechanism; restart it without that";
    return no_signals ? "it runs with -Xrs, and must not be signalled; restart it without that"
                      : NULL;
}
