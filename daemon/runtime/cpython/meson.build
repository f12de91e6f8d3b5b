daemon_sources += files('code.c', 'cpython.c', 'layout.c', 'lines.c')
