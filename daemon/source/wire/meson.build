daemon_sources += files('registry.c', 'report.c', 'window.c', 'wire.c')
