#include "lib/profile/survey.h"

#include "lib/profile/block.h"

int profile_survey(int fd, struct profile_survey *survey) {
    struct profile_survey found = {.span = PROFILE_SPAN_EMPTY};
    struct block_walk walk;
    int step = block_walk_start(&walk, fd);

    if (step < 0)
        return step;
    while ((step = block_walk_step(&walk)) == BLOCK_STEP_SEGMENT || step == BLOCK_STEP_BLOCK) {
        if (step == BLOCK_STEP_SEGMENT) {
            found.is_later |= (walk.segment.compatible & ~SEGMENT_COMPATIBLE_KNOWN) != 0;
        } else if (walk.block.type == BLOCK_SAMPLES) {
            profile_span_include(&found.span, walk.block.first + walk.block.wall_offset);
            profile_span_include(&found.span, walk.block.last + walk.block.wall_offset);
        } else {
            found.is_later |= walk.block.type > BLOCK_NOTES;
        }
    }
    if (step < 0)
        return step;
    found.sound_size = walk.offset;
    *survey = found;
    return 0;
}
