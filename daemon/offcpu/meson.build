daemon_sources += files('off_cpu.c', 'outside.c', 'probes.c', 'waits.c')
