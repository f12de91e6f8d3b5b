#include "lib/base/log.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

#include "lib/base/text.h"

static void (*log_writer)(const char *message) = log_write;

void log_set_writer(void (*writer)(const char *message)) {
    log_writer = writer;
}

void log_write(const char *message) {
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

void log_line(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *printable = text_printable(message);
    log_writer(printable);
}
