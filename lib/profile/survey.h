/* What the headers of a segment say, found without decompressing anything. It is not trusted. */
#pragma once

#include "lib/profile/model.h"

struct profile_survey {
    struct profile_span span;
    uint64_t sound_size; /* up to the first header that is torn or damaged */
    bool is_later;       /* a later release put something in it that a change would lose */
};

/* Fails as profile_read() does. */
int profile_survey(int fd, struct profile_survey *survey);
