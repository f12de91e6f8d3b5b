client_sources += files('censuses.c', 'text.c', 'view.c')
