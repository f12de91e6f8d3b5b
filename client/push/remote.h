/* The Pyroscope server. Certificates are always verified, and no redirect is followed. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum verdict {
    VERDICT_TAKEN,
    VERDICT_INVALID,     /* the server will never take this request */
    VERDICT_REFUSED,     /* it answered, but may have meant this request or all of them */
    VERDICT_UNAVAILABLE, /* it takes none for now */
};

struct answer {
    enum verdict verdict;
    const char *cause; /* free of secrets; it lasts until the next request */
    uint64_t wait_ns;  /* what the server asked for, or 0 */
};

struct remote;

/* The two files may be NULL. Logs what fails; -EINVAL is wrong usage. */
int remote_open(const char *url, const char *credentials_file, const char *ca_file,
                struct remote **remote);
void remote_free(struct remote *remote);

struct answer remote_send(struct remote *remote, GBytes *body);

typedef struct remote Remote;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)
