daemon_sources += files('runtime.c', 'v8/names.c', 'v8/v8.c')
