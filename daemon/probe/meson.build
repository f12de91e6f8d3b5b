daemon_sources += files('program.c', 'uprobes.c')
