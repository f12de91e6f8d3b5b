#include "client/control/control.h"

#include <errno.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/command/progress.h"
#include "lib/base/field.h"
#include "lib/base/log.h"
#include "lib/control/message.h"
#include "lib/control/session.h"

#define ANSWER_SECONDS 20
#define STORE_WORK_SECONDS 600 /* for what may rewrite the whole store, or walk a whole heap */
#define REPLY_MAX (16 << 20)

struct control {
    int fd;
    int patience; /* in seconds */
    int hurry;    /* takes the place of the usual patience, unless it is 0 */
    char *path;
    bool expects_other_scope;
    bool is_closed; /* by the daemon, which is said only once */
};

/* What may not be looked at counts as there, so that connecting can say what is wrong. */
static bool may_exist(const char *path) {
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

bool control_is_set_up(void) {
    g_autofree char *socket_path = session_socket_path(NULL);
    g_autofree char *store_path = session_store_path(NULL);

    return may_exist(socket_path) || may_exist(store_path);
}

void control_free(struct control *control) {
    if (!control)
        return;
    fd_close(&control->fd);
    g_free(control->path);
    g_free(control);
}

int control_fd(const struct control *control) {
    return control->fd;
}

void control_hurry(struct control *control, int seconds) {
    control->hurry = seconds;
}

void control_expect_other_scope(struct control *control) {
    control->expects_other_scope = true;
}

static void set_patience(struct control *control, int seconds) {
    control->patience = control->hurry ?: seconds;

    struct timeval limit = {.tv_sec = control->patience};
    setsockopt(control->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(control->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static int explain(struct control *control, int result) {
    switch (result) {
    case -EAGAIN:
        return log_fail(-ETIMEDOUT,
                        "jitprofd at %s did not answer within %d s; see its log "
                        "(journalctl -u jitprofd), or restart it",
                        control->path, control->patience);
    case -EPIPE:
    case -ECONNRESET:
        if (control->is_closed)
            return result;
        control->is_closed = true;
        return log_fail(result,
                        "jitprofd at %s closed the connection; see its log "
                        "(journalctl -u jitprofd)",
                        control->path);
    case -EPROTO:
        return log_fail(result, "what answers at %s is not this release's jitprofd; restart it",
                        control->path);
    default:
        return log_fail(result, "cannot talk to jitprofd at %s: %s", control->path,
                        g_strerror(-result));
    }
}

int control_try_open(const char *session_dir, struct control **control) {
    g_autoptr(Control) opened = g_new(struct control, 1);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    *opened = (struct control){.fd = -1, .path = session_socket_path(session_dir)};
    if (g_strlcpy(address.sun_path, opened->path, sizeof(address.sun_path)) >=
        sizeof(address.sun_path))
        return log_fail(-ENAMETOOLONG,
                        "the socket path %s is too long (at most %zu bytes); choose a "
                        "shorter " SESSION_DIR_VARIABLE,
                        opened->path, sizeof(address.sun_path) - 1);

    opened->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened->fd < 0)
        return explain(opened, -errno);
    set_patience(opened, ANSWER_SECONDS);
    if (TEMP_FAILURE_RETRY(connect(opened->fd, &address, sizeof(address))) < 0)
        return errno == ENOENT || errno == ECONNREFUSED ? -ESRCH : explain(opened, -errno);

    *control = g_steal_pointer(&opened);
    return 0;
}

int control_open(struct control **control) {
    int result = control_try_open(NULL, control);

    if (result != -ESRCH)
        return result;

    const char *dir = g_getenv(SESSION_DIR_VARIABLE);
    g_autofree char *path = session_socket_path(NULL);
    g_autofree char *start = dir && *dir ? g_strdup_printf("jitprofd --session-dir %s", dir)
                                         : g_strdup("systemctl start jitprofd");
    if (control_is_set_up())
        return log_fail(result,
                        "jitprofd is set up but not running (nothing listens at %s); start it "
                        "with `%s`, or name a saved profile",
                        path, start);
    return log_fail(result,
                    "no jitprofd is running (there is no %s); start one with `%s`, or profile "
                    "one command with jitprof-run",
                    path, start);
}

/* The daemon says nothing unasked, so a read never runs on into another reply. */
static int receive_reply(struct control *control, json_t **reply, struct fd_parcel *parcel) {
    g_autoptr(GString) line = g_string_new(NULL);

    while (!line->len || line->str[line->len - 1] != '\n') {
        char chunk[4096];
        struct fd_parcel part;
        ssize_t n = fd_receive(control->fd, chunk, sizeof(chunk), &part);

        if (n <= 0)
            return n < 0 ? (int)n : -ECONNRESET;
        if (parcel && !line->len)
            *parcel = part;
        else
            fd_parcel_close(&part);
        if (line->len > REPLY_MAX)
            return -EPROTO;
        g_string_append_len(line, chunk, n);
    }
    *reply = json_loadb(line->str, line->len, 0, NULL);
    return json_is_object(*reply) ? 0 : -EPROTO;
}

static int check_refusal(const struct control *control, const json_t *reply) {
    const char *error = field_text_or(reply, "error", NULL);

    if (error && control->expects_other_scope && field_is_true(reply, "out_of_scope"))
        return -EXDEV;
    return error ? log_fail(-EREMOTEIO, "%s", error) : 0;
}

int control_call(struct control *control, const char *command, json_t *arguments, json_t **reply,
                 struct fd_parcel *parcel) {
    return control_call_with(control, command, arguments, NULL, reply, parcel);
}

int control_call_with(struct control *control, const char *command, json_t *arguments,
                      const struct fd_parcel *sent, json_t **reply, struct fd_parcel *parcel) {
    /* A recording of more than CPU samples waits for the kernel to verify a program. */
    bool is_slow = g_str_equal(command, "reset") || g_str_equal(command, "census") ||
                   field_number(arguments, "kinds");
    json_auto_t *request = arguments ? arguments : json_object();
    json_auto_t *answer = NULL;

    json_object_set_new(request, "version", json_integer(MESSAGE_VERSION));
    json_object_set_new(request, "command", json_string(command));
    if (json_dumpb(request, NULL, 0, JSON_COMPACT) >= MESSAGE_REQUEST_MAX)
        return log_fail(-EMSGSIZE, "the request is too large for jitprofd; give fewer arguments");
    set_patience(control, is_slow ? STORE_WORK_SECONDS : ANSWER_SECONDS);

    PROGRESS(progress, "Waiting for jitprofd (%s)", command);
    /* A daemon that turns a connection away may have said why before it closed it. */
    int result = message_send(control->fd, request, sent);
    if (result == 0 || result == -EPIPE)
        result = receive_reply(control, &answer, parcel);
    result = result < 0 ? explain(control, result) : check_refusal(control, answer);

    if (result < 0 && parcel)
        fd_parcel_close(parcel);
    if (reply && result == 0)
        *reply = g_steal_pointer(&answer);
    return result;
}

int control_wait_closed(struct control *control) {
    PROGRESS(progress, "Waiting for jitprofd to stop");
    char byte;

    set_patience(control, STORE_WORK_SECONDS);
    ssize_t n = TEMP_FAILURE_RETRY(read(control->fd, &byte, 1));
    if (n == 0 || (n < 0 && errno == ECONNRESET))
        return 0;
    return explain(control, n < 0 ? -errno : -EPROTO);
}
