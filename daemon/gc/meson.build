daemon_sources += files('collection.c', 'event.c', 'placement.c', 'reported.c', 'watch.c')
