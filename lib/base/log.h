/* Messages for people: one printable line on stderr, after the program's name. */
#pragma once

#define EXIT_USAGE 2

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Has `writer` get each printable message in place of log_write(), which puts it on stderr. */
void log_set_writer(void (*writer)(const char *message));
void log_write(const char *message);

/* Logs and yields `result`, for `return log_fail(-errno, ...)`. */
#define log_fail(result, ...)                                                                      \
    ({                                                                                             \
        int result_ = (result);                                                                    \
        log_line(__VA_ARGS__);                                                                     \
        result_;                                                                                   \
    })
