#include "client/dotnet/ipc.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>

#include "client/target/target.h"
#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/base/fd.h"

#define MAGIC "DOTNET_IPC_V1"
#define SET_PROCESS 0x04
#define SET_SERVER 0xff
#define SERVER_OK 0x00

/* ProcessInfo2 has a pid and a cookie, then command line, system, machine and assembly. */
#define INFO_NUMBERS_SIZE 24
#define INFO_STRINGS_BEFORE_VERSION 4

enum command {
    COMMAND_PROCESS_INFO_2 = 0x04,
    COMMAND_ENABLE_PERF_MAP = 0x05,
    COMMAND_DISABLE_PERF_MAP = 0x06,
};

struct header {
    char magic[sizeof(MAGIC)];
    uint16_t size; /* with the header */
    uint8_t set;
    uint8_t command;
    uint16_t reserved;
};

static int receive(int fd, void *data, size_t size, uint64_t deadline) {
    for (size_t done = 0; done < size;) {
        uint64_t now = clock_now();

        if (now >= deadline)
            return -ETIMEDOUT;
        poll(&(struct pollfd){fd, POLLIN}, 1, (int)((deadline - now) / NS_PER_MS) + 1);

        ssize_t n = recv(fd, (char *)data + done, size - done, 0);
        if (n == 0 || (n < 0 && errno != EAGAIN))
            return n ? -errno : -ECONNRESET;
        done += (size_t)MAX(n, 0);
    }
    return 0;
}

/* `message` holds the payload of the request, and then that of the reply. */
static int call(const struct ipc_port *port, enum command command, GByteArray *message) {
    uint64_t deadline = clock_now() + (uint64_t)port->patience_ms * NS_PER_MS;
    struct header header = {MAGIC, sizeof(header) + message->len, SET_PROCESS, command};
    auto_close int fd = target_connect(port->socket, port->pid);

    if (fd < 0)
        return fd;
    g_byte_array_prepend(message, (const uint8_t *)&header, sizeof(header));
    if (send(fd, message->data, message->len, MSG_NOSIGNAL) < 0)
        return -errno;

    int result = receive(fd, &header, sizeof(header), deadline);
    if (result < 0)
        return result;
    if (memcmp(header.magic, MAGIC, sizeof(MAGIC)) != 0 || header.size < sizeof(header) ||
        header.set != SET_SERVER)
        return -EPROTO;
    if (header.command != SERVER_OK)
        return -ENOTSUP;
    g_byte_array_set_size(message, header.size - sizeof(header));
    return receive(fd, message->data, message->len, deadline);
}

/* For a command whose reply is an HRESULT. */
static int order(const struct ipc_port *port, enum command command, GByteArray *message) {
    int result = call(port, command, message);
    struct cursor reply = cursor_over(message->data, message->len);

    if (result < 0)
        return result;
    if (cursor_u32(&reply))
        return -ENOTSUP;
    return reply.failed ? -EPROTO : 0;
}

/* A string is a count, then that many UTF-16 units with the NUL. */
static struct cursor take_string(struct cursor *reply) {
    return cursor_slice(reply, cursor_u32(reply) * sizeof(gunichar2));
}

int ipc_check_peer(const struct ipc_port *port) {
    auto_close int fd = target_connect(port->socket, port->pid);

    return MIN(fd, 0);
}

int ipc_get_version(const struct ipc_port *port, char **version) {
    g_autoptr(GByteArray) message = g_byte_array_new();
    int result = call(port, COMMAND_PROCESS_INFO_2, message);
    struct cursor reply = cursor_over(message->data, message->len);

    if (result < 0)
        return result;
    cursor_bytes(&reply, INFO_NUMBERS_SIZE);
    for (int i = 0; i < INFO_STRINGS_BEFORE_VERSION; i++)
        take_string(&reply);

    struct cursor units = take_string(&reply);
    char *text = units.failed
                     ? NULL
                     : g_utf16_to_utf8((const void *)units.data,
                                       (glong)(units.size / sizeof(gunichar2)), NULL, NULL, NULL);
    if (!text)
        return -EPROTO;
    *version = text;
    return 0;
}

int ipc_enable_maps(const struct ipc_port *port, enum ipc_maps which) {
    g_autoptr(GByteArray) message = g_byte_array_new();
    uint32_t type = which;

    g_byte_array_append(message, (const uint8_t *)&type, sizeof(type));
    return order(port, COMMAND_ENABLE_PERF_MAP, message);
}

int ipc_disable_maps(const struct ipc_port *port) {
    g_autoptr(GByteArray) message = g_byte_array_new();

    return order(port, COMMAND_DISABLE_PERF_MAP, message);
}
