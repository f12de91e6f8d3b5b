#include "lib/profile/survey.h"

#include "lib/profile/block.h"
#include "lib/profile/record.h"

int profile_survey(int fd, struct profile_survey *survey) {
    struct profile_survey found = {.span = PROFILE_SPAN_EMPTY};
    struct block_walk walk;
    int step = block_walk_start(&walk, fd);

    if (step < 0)
        return step;
    while ((step = block_walk_step(&walk)) == BLOCK_STEP_SEGMENT || step == BLOCK_STEP_BLOCK) {
        if (step == BLOCK_STEP_SEGMENT) {
            found.is_later |= (walk.segment.compatible & ~SEGMENT_COMPATIBLE_KNOWN) != 0;
            continue;
        }

        struct profile_span span = block_span(&walk.block);
        found.span.first = MIN(found.span.first, span.first);
        found.span.last = MAX(found.span.last, span.last);
        found.is_later |=
            walk.block.type > BLOCK_RECORDS ||
            (walk.block.type == BLOCK_RECORDS && walk.block.flags >= PROFILE_RECORD_COUNT);
    }
    if (step < 0)
        return step;
    found.sound_size = walk.offset;
    *survey = found;
    return 0;
}
