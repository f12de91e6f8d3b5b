executable('announce', 'announce.c', dependencies: libjitprof_dep)
