daemon_sources += files('collection.c')
