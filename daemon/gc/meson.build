daemon_sources += files('collection.c', 'reported.c')
