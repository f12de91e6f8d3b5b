daemon_sources += files('off_cpu.c', 'outside.c', 'waits.c')
