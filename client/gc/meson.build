client_sources += files('collections.c', 'json.c', 'summary.c', 'text.c')
