client_sources += files('ipc.c', 'keeper.c', 'maps.c', 'target.c', 'version.c')
