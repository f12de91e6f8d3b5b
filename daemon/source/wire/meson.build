daemon_sources += files('wire.c')
