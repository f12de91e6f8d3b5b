daemon_sources += files('heap.c', 'inlining.c', 'jsc.c', 'layout.c', 'names.c', 'owner.c', 'reader.c', 'roots.c')
