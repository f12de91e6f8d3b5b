daemon_sources += files('registry.c', 'window.c', 'wire.c')
