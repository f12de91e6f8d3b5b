/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/offer.h"

#include <jitprof/wire.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/control/session.h"

#define SYSTEM_DIR "/run/jitprof"
#define SOCKET_NAME "/socket"

static bool find_socket(struct sockaddr_un *address) {
    const char *dir = secure_getenv(SESSION_DIR_VARIABLE);

    if (!dir || !*dir)
        dir = SYSTEM_DIR;
    size_t length = strlen(dir);
    if (length + sizeof(SOCKET_NAME) > sizeof(address->sun_path))
        return false;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(mempcpy(address->sun_path, dir, length), SOCKET_NAME, sizeof(SOCKET_NAME));
    return true;
}

static void send_record(int connection, int fd) {
    struct jitprof_wire_header record = {
        .version = JITPROF_WIRE_VERSION, .type = JITPROF_WIRE_REGISTRY, .size = sizeof(record)};
    union {
        char space[CMSG_SPACE(sizeof(fd))];
        struct cmsghdr part;
    } ancillary = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&record, sizeof(record)},
                             .msg_iovlen = 1,
                             .msg_control = &ancillary,
                             .msg_controllen = sizeof(ancillary)};

    ancillary.part.cmsg_len = CMSG_LEN(sizeof(fd));
    ancillary.part.cmsg_level = SOL_SOCKET;
    ancillary.part.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&ancillary.part), &fd, sizeof(fd));
    sendmsg(connection, &message, MSG_NOSIGNAL);
}

int offer_connect(void) {
    struct sockaddr_un address;

    if (!find_socket(&address))
        return -1;
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof(address)) == 0)
        return connection;
    close(connection);
    return -1;
}

void offer_registry(int fd) {
    int connection = offer_connect();

    if (connection < 0)
        return;
    send_record(connection, fd);
    close(connection);
}
