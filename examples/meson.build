executable('tinyjit', 'tinyjit.c', dependencies: libjitprof_dep)

boehm = dependency('bdw-gc', required: get_option('tests'))
if boehm.found()
  executable('boehm', 'boehm.c', dependencies: [libjitprof_dep, boehm])
endif
