executable('tinyjit', 'tinyjit.c', c_args: '-DTINYJIT_ARCH="arch/@0@.h"'.format(arch), dependencies: libjitprof_dep)

boehm = dependency('bdw-gc', required: get_option('tests'))
if boehm.found()
  executable('boehm', 'boehm.c', dependencies: [libjitprof_dep, boehm])
endif
