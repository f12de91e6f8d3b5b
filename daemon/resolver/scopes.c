#include "daemon/resolver/scopes.h"

#define SCOPE_MODULE "[scope]"

uint32_t scopes_define(const struct naming *naming, const char *name) {
    struct profile_owner owner = {name, "", .module = SCOPE_MODULE, .build_id = ""};
    struct profile_frame frame = {.variant = "", .walker = PROFILE_WALKER_SCOPE};

    return profile_writer_frame(naming->segment->writer, &owner, &frame);
}

void scopes_add(struct naming *naming, uint32_t frame) {
    G_STATIC_ASSERT(COLLECTOR_DEPTH_MAX < NAMER_SCOPES_MAX);
    naming->scopes[naming->n_scopes++] = frame;
}

void scopes_finish(struct naming *naming) {
    memcpy(naming->frames + naming->n_frames, naming->scopes,
           naming->n_scopes * sizeof(*naming->scopes));
    naming->n_frames += naming->n_scopes;
    naming->by_walker[PROFILE_WALKER_SCOPE] = (uint32_t)naming->n_scopes;
}
