client_sources += files('advice.c', 'gather.c', 'view.c')
