#include "lib/profile/record.h"

const char *const profile_record_types[PROFILE_RECORD_COUNT] = {
    [PROFILE_RECORD_REMARK] = PROFILE_REMARK_TYPE,
    [PROFILE_RECORD_CODE] = PROFILE_CODE_TYPE,
};
