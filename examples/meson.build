executable('tinyjit', 'tinyjit.c', dependencies: libjitprof_dep)
