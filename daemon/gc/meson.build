daemon_sources += files('collection.c', 'event.c', 'reported.c', 'watch.c')
