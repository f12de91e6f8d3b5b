client_sources += files('hint.c', 'input.c', 'selection.c', 'status.c', 'times.c')
