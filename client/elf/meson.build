client_sources += files('debug.c', 'folder.c', 'image.c')
