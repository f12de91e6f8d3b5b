client_sources += files('compiled.c')
