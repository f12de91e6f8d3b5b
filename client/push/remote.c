/* Not POST /ingest, which answers 422 both to a bad profile and when its own storage is down. */
#include "client/push/remote.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <jansson.h>
#include <stdbool.h>
#include <unistd.h>

#include "client/push/credentials.h"
#include "lib/base/clock.h"
#include "lib/base/field.h"
#include "lib/base/options.h"

#define METHOD "push.v1.PusherService/Push"
#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 60L
#define WAIT_SECONDS_MAX 600
#define REPLY_MAX (256 << 10)
#define CAUSE_MAX 500

struct remote {
    CURL *curl;
    CURLU *url;
    struct curl_slist *headers;
    struct credentials credentials;
    GString *reply, *cause;
    char error[CURL_ERROR_SIZE];
};

void remote_free(struct remote *remote) {
    if (!remote)
        return;
    curl_easy_cleanup(remote->curl);
    curl_url_cleanup(remote->url);
    curl_slist_free_all(remote->headers);
    credentials_clear(&remote->credentials);
    g_string_free(remote->reply, true);
    g_string_free(remote->cause, true);
    g_free(remote);
}

/* A new string (g_free), or NULL. */
static char *url_part(CURLU *url, CURLUPart which) {
    char *part = NULL;

    curl_url_get(url, which, &part, 0);
    char *copy = g_strdup(part);
    curl_free(part);
    return copy;
}

static bool is_loopback(CURLU *url) {
    g_autofree char *host = url_part(url, CURLUPART_HOST);
    struct in_addr address;

    return g_ascii_strcasecmp(host, "localhost") == 0 || g_str_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* No message quotes the URL, in case it has a secret. */
static int set_url(struct remote *remote, const char *text) {
    bool parses = curl_url_set(remote->url, CURLUPART_URL, text, 0) == CURLUE_OK;
    g_autofree char *scheme = url_part(remote->url, CURLUPART_SCHEME);
    g_autofree char *user = url_part(remote->url, CURLUPART_USER);
    g_autofree char *password = url_part(remote->url, CURLUPART_PASSWORD);
    g_autofree char *base = url_part(remote->url, CURLUPART_PATH);

    if (!parses || !(g_str_equal(scheme, "http") || g_str_equal(scheme, "https")))
        return options_fail("--url takes Pyroscope's address, as in https://HOST:4040");
    if (user || password || strpbrk(text, "?#"))
        return options_fail("--url takes no user, password or query, since everyone can read a "
                            "command line; put secrets in a file, and name it with --credentials");
    if ((remote->credentials.password || remote->credentials.token) &&
        g_str_equal(scheme, "http") && !is_loopback(remote->url))
        return options_fail("credentials would cross the network in the clear; use an https URL");

    g_autofree char *path =
        g_str_has_suffix(base, METHOD) ? g_strdup(base) : g_build_path("/", base, METHOD, NULL);
    curl_url_set(remote->url, CURLUPART_PATH, path, 0);
    return 0;
}

static size_t on_reply(char *data, size_t size, size_t count, void *context) {
    GString *reply = context;

    if (reply->len < REPLY_MAX)
        g_string_append_len(reply, data, (gssize)count);
    return count;
}

static void add_header(struct remote *remote, const char *name, const char *value) {
    g_autofree char *line = value ? g_strconcat(name, value, NULL) : NULL;

    if (line)
        remote->headers = curl_slist_append(remote->headers, line);
}

static void set_options(struct remote *remote, const char *ca_file) {
    CURL *curl = remote->curl;

    add_header(remote, "Content-Type: ", "application/proto");
    add_header(remote, "Expect:", "");
    add_header(remote, "Authorization: Bearer ", remote->credentials.token);
    add_header(remote, "X-Scope-OrgID: ", remote->credentials.tenant);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, remote->headers);
    curl_easy_setopt(curl, CURLOPT_USERNAME, remote->credentials.user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, remote->credentials.password);
    curl_easy_setopt(curl, CURLOPT_CURLU, remote->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "jitprof-push/" JITPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, remote->error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, remote->reply);
    /* A proxy would see what was allowed in the clear because it stays on this machine. */
    if (is_loopback(remote->url))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

int remote_open(const char *url, const char *credentials_file, const char *ca_file,
                struct remote **remote) {
    g_autoptr(Remote) opened = g_new(struct remote, 1);

    *opened = (struct remote){curl_easy_init(), curl_url(), .reply = g_string_new(NULL),
                              .cause = g_string_new(NULL)};
    if (!opened->curl || !opened->url)
        return log_fail(-ENOMEM, "cannot start libcurl");
    if (ca_file && access(ca_file, R_OK) < 0)
        return log_fail(-EIO, "cannot read %s: %s", ca_file, g_strerror(errno));
    if (credentials_file && credentials_read(credentials_file, &opened->credentials) < 0)
        return -EIO;
    if (set_url(opened, url) < 0)
        return -EINVAL;
    set_options(opened, ca_file);
    *remote = g_steal_pointer(&opened);
    return 0;
}

static const char *advice(long status) {
    if (status == 401 || status == 403)
        return "check --credentials";
    if (status / 100 == 3)
        return "redirects are not followed, so give the final address as --url";
    return status / 100 == 2 || status == 400 || status == 404 || status == 405
               ? "check that --url is Pyroscope's base address"
               : NULL;
}

/*
 * Only Pyroscope's own word condemns a request or confirms it: a proxy says 400 to the wrong
 * scheme, and a login page says 200 to anything.
 */
static enum verdict judge(struct remote *remote) {
    json_auto_t *error = json_loadb(remote->reply->str, remote->reply->len, 0, NULL);
    const char *code = field_text_or(error, "code", NULL);
    const char *message = field_text_or(error, "message", NULL);
    const char *type = NULL;
    long status = 0;

    curl_easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(remote->curl, CURLINFO_CONTENT_TYPE, &type);
    if (status == 200 && type && g_str_has_prefix(type, "application/proto"))
        return VERDICT_TAKEN;

    bool is_invalid = status == 400 && g_strcmp0(code, "invalid_argument") == 0;
    g_string_printf(remote->cause, "HTTP %ld%s%s", status, message ? ": " : "",
                    message ? message : "");
    credentials_hide(&remote->credentials, remote->cause);
    g_string_truncate(remote->cause, CAUSE_MAX);
    if (!is_invalid && advice(status))
        g_string_append_printf(remote->cause, "; %s", advice(status));
    if (is_invalid)
        return VERDICT_INVALID;
    return status == 400 || status == 413 || status == 422 || status == 429 || status == 500
               ? VERDICT_REFUSED
               : VERDICT_UNAVAILABLE;
}

struct answer remote_send(struct remote *remote, GBytes *body) {
    curl_off_t wait = 0;

    g_string_truncate(remote->reply, 0);
    curl_easy_setopt(remote->curl, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(body));
    curl_easy_setopt(remote->curl, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL) ?: "");

    CURLcode result = curl_easy_perform(remote->curl);
    if (result != CURLE_OK) {
        g_string_printf(remote->cause, "%s%s",
                        *remote->error ? remote->error : curl_easy_strerror(result),
                        result == CURLE_PEER_FAILED_VERIFICATION
                            ? "; name its authority's certificate with --ca-file"
                            : "");
        return (struct answer){VERDICT_UNAVAILABLE, remote->cause->str};
    }

    enum verdict verdict = judge(remote);
    curl_easy_getinfo(remote->curl, CURLINFO_RETRY_AFTER, &wait);
    return (struct answer){verdict, remote->cause->str,
                           CLAMP(wait, 0, WAIT_SECONDS_MAX) * NS_PER_S};
}
