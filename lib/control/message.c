#include "lib/control/message.h"

#include <errno.h>
#include <glib.h>

#include "lib/base/text.h"

int message_send(int socket, const json_t *message, const struct fd_parcel *parcel) {
    size_t size = json_dumpb(message, NULL, 0, JSON_COMPACT);
    g_autofree char *line = g_malloc(size + 1);

    json_dumpb(message, line, size, JSON_COMPACT);
    line[size++] = '\n';

    ssize_t sent = fd_send(socket, line, size, parcel);
    if (sent < 0)
        return (int)sent;
    return (size_t)sent == size ? 0 : -EMSGSIZE;
}

json_t *message_text(const char *text) {
    if (!text)
        return json_null();

    g_autofree char *printable = text_printable(text);
    return json_string(printable);
}
