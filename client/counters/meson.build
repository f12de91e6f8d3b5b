client_sources += files('counted.c', 'json.c', 'ranking.c', 'runs.c', 'text.c')
