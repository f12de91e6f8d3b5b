client_sources += files('advice.c', 'gather.c', 'memory.c', 'view.c')
