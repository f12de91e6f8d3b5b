/* For comparison functions. */
#pragma once

/* -1, 0 or 1, for numbers of any type. */
#define ascending(a, b) (((a) > (b)) - ((a) < (b)))
#define descending(a, b) ascending(b, a)
