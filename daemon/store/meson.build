daemon_sources += files('chores.c', 'entry.c', 'owners.c', 'replacement.c', 'ring.c', 'scan.c', 'store.c')
