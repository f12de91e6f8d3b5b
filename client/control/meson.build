client_sources += files('control.c', 'private.c', 'recording.c')
