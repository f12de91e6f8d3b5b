/*
 * Usage: otlp-sink PORT > REQUESTS
 *
 * Answers each gRPC call on the loopback with success, and writes out its message, still framed.
 * It reads no headers, and expects one call at a time. It is this small so that a profiler of the
 * whole machine finds next to nothing to do in it.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* From RFC 9113. */
#define PREFACE_BYTES 24
#define PAYLOAD_MAX 16384
#define FLAG_END_STREAM 1
#define FLAG_ACK 1
#define FLAG_END_HEADERS 4
enum {
    DATA = 0,
    HEADERS = 1,
    SETTINGS = 4,
    PING = 6,
    WINDOW_UPDATE = 8
};

struct __attribute__((packed)) header {
    uint8_t length_high;
    uint16_t length;
    uint8_t type;
    uint8_t flags;
    uint32_t stream;
};

static void put(int peer, struct header header, const void *payload, uint16_t length) {
    header.length = htons(length);
    send(peer, &header, sizeof(header), MSG_NOSIGNAL | (length ? MSG_MORE : 0));
    send(peer, payload, length, MSG_NOSIGNAL);
}

static void answer(int peer, uint32_t stream) {
    /* In HPACK, the first says ":status: 200", then "content-type". */
    static const char headers[] = "\210\017\020\020application/grpc";
    static const char trailers[] = "\000\013grpc-status\0010";
    static const char empty_message[5];
    struct header frame = {.type = HEADERS, .flags = FLAG_END_HEADERS, .stream = stream};

    put(peer, frame, headers, sizeof(headers) - 1);
    put(peer, (struct header){.type = DATA, .stream = stream}, empty_message,
        sizeof(empty_message));
    frame.flags |= FLAG_END_STREAM;
    put(peer, frame, trailers, sizeof(trailers) - 1);
}

static void take_data(int peer, struct header frame, const void *payload, uint16_t length) {
    uint32_t room = htonl(length);

    if (length) {
        if (write(STDOUT_FILENO, payload, length) != length)
            err(1, "write");
        put(peer, (struct header){.type = WINDOW_UPDATE}, &room, sizeof(room));
        put(peer, (struct header){.type = WINDOW_UPDATE, .stream = frame.stream}, &room,
            sizeof(room));
    }
    if (frame.flags & FLAG_END_STREAM)
        answer(peer, frame.stream);
}

static void serve(int peer) {
    char payload[PAYLOAD_MAX];
    struct header frame;

    recv(peer, payload, PREFACE_BYTES, MSG_WAITALL);
    put(peer, (struct header){.type = SETTINGS}, NULL, 0);
    while (recv(peer, &frame, sizeof(frame), MSG_WAITALL) == sizeof(frame)) {
        uint16_t length = ntohs(frame.length);
        struct header ack = {.type = frame.type, .flags = FLAG_ACK};

        if (frame.length_high || length > sizeof(payload) ||
            (length && recv(peer, payload, length, MSG_WAITALL) != length))
            return;
        if (frame.type == DATA)
            take_data(peer, frame, payload, length);
        else if ((frame.type == SETTINGS || frame.type == PING) && !(frame.flags & FLAG_ACK))
            put(peer, ack, payload, frame.type == PING ? length : 0);
    }
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: otlp-sink PORT > REQUESTS");

    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 0)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, 1) < 0)
        err(1, "port %s", argv[1]);
    for (int peer; (peer = accept(listener, NULL, NULL)) >= 0; close(peer))
        serve(peer);
    err(1, "accept");
}
