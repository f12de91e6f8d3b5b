#include "lib/profile/selection.h"

#include <errno.h>
#include <string.h>

#define COMM_LENGTH_MAX 15
#define LIST_ITEMS_MAX 4096

void profile_selection_clear(struct profile_selection *selection) {
    g_clear_pointer(&selection->pids, g_array_unref);
    g_strfreev(selection->comms);
    g_strfreev(selection->exes);
    g_strfreev(selection->cgroups);
    g_strfreev(selection->threads);
    g_strfreev(selection->labels);
    *selection = (struct profile_selection){0};
}

static bool is_comm(const char *wanted, const char *comm) {
    return strncmp(wanted, comm, COMM_LENGTH_MAX) == 0;
}

static bool is_exe(const char *wanted, const char *exe) {
    const char *slash = strrchr(exe, '/');

    return strcmp(wanted, slash && !strchr(wanted, '/') ? slash + 1 : exe) == 0;
}

static bool is_in_cgroup(const char *wanted, const char *cgroup) {
    size_t length = strlen(wanted);

    while (length && wanted[length - 1] == '/')
        length--;
    return *wanted && strncmp(wanted, cgroup, length) == 0 &&
           (!cgroup[length] || cgroup[length] == '/');
}

static bool any(char **list, bool (*matches)(const char *, const char *), const char *value) {
    for (char **item = list; item && *item; item++)
        if (matches(*item, value))
            return true;
    return !list;
}

static bool has_pid(const GArray *pids, uint32_t pid) {
    for (size_t i = 0; pids && i < pids->len; i++)
        if (g_array_index(pids, uint32_t, i) == pid)
            return true;
    return !pids;
}

static bool is_in_recording(const struct profile_thread *thread, uint64_t recording) {
    for (size_t i = 0; i < PROFILE_RECORDINGS_MAX; i++)
        if (thread->recordings[i] == recording)
            return true;
    return !recording;
}

static bool has_label(const char *labels, const char *wanted) {
    size_t length = strlen(wanted);

    for (const char *end; (end = strchr(labels, '\n')); labels = end + 1)
        if ((size_t)(end - labels) == length && memcmp(labels, wanted, length) == 0)
            return true;
    return false;
}

static size_t key_size(const char *label) {
    return strcspn(label, "=");
}

int profile_label_compare_keys(const void *left, const void *right) {
    const char *a = *(char *const *)left, *b = *(char *const *)right;

    return memcmp(a, b, MIN(key_size(a), key_size(b))) ?: (int)key_size(a) - (int)key_size(b);
}

/* Items with one key stand together, and any of them will do. */
static bool has_labels(char **wanted, const char *labels) {
    bool found = !wanted;

    for (char **item = wanted; item && *item; item++) {
        if (item != wanted && profile_label_compare_keys(item - 1, item) != 0) {
            if (!found)
                return false;
            found = false;
        }
        found |= has_label(labels, *item);
    }
    return found;
}

bool profile_selection_has_thread(const struct profile_selection *selection,
                                  const struct profile_process *process,
                                  const struct profile_thread *thread) {
    char tid[sizeof("4294967295")];

    g_snprintf(tid, sizeof(tid), "%u", thread->tid);
    return has_pid(selection->pids, process->pid) &&
           any(selection->comms, is_comm, process->comm) &&
           any(selection->exes, is_exe, process->exe) &&
           any(selection->cgroups, is_in_cgroup, process->cgroup) &&
           (any(selection->threads, is_comm, thread->name) ||
            any(selection->threads, is_comm, tid)) &&
           has_labels(selection->labels, thread->labels) &&
           is_in_recording(thread, selection->recording);
}

bool profile_selection_overlaps(const struct profile_selection *selection,
                                struct profile_span span) {
    return !profile_span_is_empty(span) && span.last >= selection->since &&
           (!selection->until || span.first < selection->until);
}

/* JSON strings must be UTF-8 and names need not be, so they travel with C's escapes. */
static json_t *strings_to_json(char **list) {
    json_t *array = list ? json_array() : NULL;

    for (; list && *list; list++) {
        g_autofree char *escaped = g_strescape(*list, NULL);

        json_array_append_new(array, json_string(escaped));
    }
    return array;
}

json_t *profile_selection_to_json(const struct profile_selection *selection) {
    json_t *pids = selection->pids ? json_array() : NULL;

    for (size_t i = 0; pids && i < selection->pids->len; i++)
        json_array_append_new(pids, json_integer(g_array_index(selection->pids, uint32_t, i)));
    return json_pack(
        "{so* so* so* so* so* so* sI sI sI}", "pids", pids, "comms",
        strings_to_json(selection->comms), "exes", strings_to_json(selection->exes), "cgroups",
        strings_to_json(selection->cgroups), "threads", strings_to_json(selection->threads),
        "labels", strings_to_json(selection->labels), "recording", (json_int_t)selection->recording,
        "since", (json_int_t)selection->since, "until", (json_int_t)selection->until);
}

static bool is_list(const json_t *json) {
    return json_is_array(json) && json_array_size(json) <= LIST_ITEMS_MAX;
}

static bool pids_from_json(const json_t *array, GArray **pids) {
    if (!is_list(array))
        return !array;
    *pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        uint32_t pid = (uint32_t)json_integer_value(item);

        if (!json_is_integer(item) || pid != json_integer_value(item))
            return false;
        g_array_append_val(*pids, pid);
    }
    return true;
}

static bool strings_from_json(const json_t *array, char ***list) {
    if (!is_list(array))
        return !array;
    *list = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));

        if (!text)
            return false;

        /* The space keeps a final backslash from being a malformed escape. */
        g_autofree char *padded = g_strconcat(text, " ", NULL);
        char *item = (*list)[i] = g_strcompress(padded);
        if (!g_str_has_suffix(item, " "))
            return false;
        item[strlen(item) - 1] = 0;
    }
    return true;
}

int profile_selection_from_json(const json_t *json, struct profile_selection *selection) {
    json_t *pids = NULL, *comms = NULL, *exes = NULL, *cgroups = NULL, *threads = NULL;
    json_t *labels = NULL;
    json_int_t recording = 0, since = 0, until = 0;

    /* An unknown key is refused: to ignore a selector would make a reset delete too much. */
    if (json_unpack((json_t *)json, "{s?o s?o s?o s?o s?o s?o s?I s?I s?I !}", "pids", &pids,
                    "comms", &comms, "exes", &exes, "cgroups", &cgroups, "threads", &threads,
                    "labels", &labels, "recording", &recording, "since", &since, "until",
                    &until) < 0)
        return -EINVAL;

    struct profile_selection parsed = {
        .recording = (uint64_t)recording, .since = (uint64_t)since, .until = (uint64_t)until};
    if (!pids_from_json(pids, &parsed.pids) || !strings_from_json(comms, &parsed.comms) ||
        !strings_from_json(exes, &parsed.exes) || !strings_from_json(cgroups, &parsed.cgroups) ||
        !strings_from_json(threads, &parsed.threads) ||
        !strings_from_json(labels, &parsed.labels)) {
        profile_selection_clear(&parsed);
        return -EINVAL;
    }
    *selection = parsed;
    return 0;
}
