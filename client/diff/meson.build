client_sources += files('diff.c', 'files.c', 'flat.c', 'match.c', 'noise.c', 'pair.c', 'tree.c')
