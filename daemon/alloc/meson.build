daemon_sources += files('agents.c', 'alloc.c', 'allocators.c', 'probes.c', 'sample.c')
