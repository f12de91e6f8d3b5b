client_sources += files('scopes.c', 'trace.c')
