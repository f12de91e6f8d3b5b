/* A report touches most of its memory once or twice, so page faults are a large part of its cost.
 */
#pragma once

/* Has malloc keep what is freed, and grow by huge pages where the kernel has them. */
void memory_expect_growth(void);
