/* The programs on the scheduler's tracepoints, which are in the kernel while anyone holds them. */
#pragma once

/* Blocks while they load, unless they are held already. Returns 0 or -errno. */
int off_cpu_probes_hold(void);

/* These never wait for a load. The first is for one who knows that they are held. */
void off_cpu_probes_share(void);
void off_cpu_probes_release(void);
