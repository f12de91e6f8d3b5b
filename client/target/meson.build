client_sources += files('target.c')
