/* The values of the records that the keeper stores, as lib/profile/record.h types them. */
#pragma once

#include "daemon/keeper/keeper.h"

/* Both return a full reference. */
GVariant *records_remark(const struct code_owner *owner, const struct code_remark *remark);
GVariant *records_code(const struct process *process, const struct wanted_code *fetched);

/* The first addresses (uint64_t) outside fetched code that it may refer to, in rising order. */
GArray *records_possible_targets(const struct wanted_code *fetched);
