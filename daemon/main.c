#include <string.h>

#include "daemon/config.h"
#include "daemon/monitor/monitor.h"
#include "daemon/worker/binary.h"

int main(int argc, char **argv) {
    static struct config config;

    if (argc > 0 && strcmp(argv[0], WORKER_NAME) == 0)
        return worker_main();
    return config_load(&config, argc, argv) ?: monitor_main(&config);
}
