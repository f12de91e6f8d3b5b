#include "client/push/history.h"

#include <errno.h>

#include "client/control/control.h"
#include "lib/base/field.h"
#include "lib/base/log.h"

static int open_segment(void *control, int64_t serial, struct segment *segment) {
    struct fd_parcel parcel = FD_PARCEL_EMPTY;
    json_auto_t *reply = NULL;
    int result = control_call(control, "segment", json_pack("{sI}", "serial", (json_int_t)serial),
                              &reply, &parcel);

    if (result < 0)
        return result;
    if (field_is_true(reply, "gone"))
        return -ENOENT;
    *segment = (struct segment){{parcel.fds[0], parcel.fds[1]},
                                field_number(reply, "generation"),
                                field_is_true(reply, "closed")};
    return 0;
}

int history_collect(struct position *position, uint64_t until,
                    const struct profile_visitor *visitor, struct losses *lost) {
    g_autoptr(Control) control = NULL;
    json_auto_t *reply = NULL;
    json_t *list;
    int all_users;
    struct listing listing = {.open = open_segment};
    int result = control_open(&control);

    if (result == 0)
        result = control_call(control, "segments", NULL, &reply, NULL);
    if (result < 0)
        return result;
    if (json_unpack(reply, "{so sb sI sI}", "serials", &list, "all_users", &all_users, "pid",
                    &listing.daemon, "evictions", &listing.evictions) < 0)
        return log_fail(-EPROTO, "jitprofd is of another release; restart it");

    g_autofree int64_t *serials = g_new(int64_t, json_array_size(list));
    for (; listing.n_serials < json_array_size(list); listing.n_serials++)
        serials[listing.n_serials] = json_integer_value(json_array_get(list, listing.n_serials));
    listing.serials = serials;
    listing.all_users = all_users;
    listing.context = control;
    return collect(position, &listing, until, visitor, lost);
}
