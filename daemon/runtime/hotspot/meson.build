daemon_sources += files(
  'arch' / arch + '_branches.c',
  'flow.c',
  'hotspot.c',
  'method.c',
  'names.c',
  'nmethod.c',
  'remarks.c',
  'stub.c',
  'tables.c',
  'targets.c',
  'threads.c',
  'vm.c',
)
