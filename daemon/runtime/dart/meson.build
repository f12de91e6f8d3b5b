daemon_sources += files('function.c', 'heap.c', 'lines.c', 'names.c', 'reader.c', 'stubs.c', 'version.c')
