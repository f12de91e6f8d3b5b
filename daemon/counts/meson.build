daemon_sources += files('baselines.c', 'counts.c', 'holding.c', 'reading.c', 'scan.c', 'search.c')
