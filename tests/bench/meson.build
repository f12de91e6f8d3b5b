executable('announce', 'announce.c', dependencies: libjitprof_dep)
executable('scopes', 'scopes.c', dependencies: libjitprof_dep)
executable('counters', 'counters.c', dependencies: libjitprof_dep)
executable('marking', 'marking.c', dependencies: libjitprof_dep)
