client_sources += files('control.c')
