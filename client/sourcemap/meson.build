client_sources += files('bundle.c', 'files.c', 'map.c', 'scan.c', 'script.c', 'sourcemaps.c', 'url.c')
