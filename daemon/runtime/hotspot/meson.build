daemon_sources += files(
  'hotspot.c',
  'method.c',
  'names.c',
  'nmethod.c',
  'stub.c',
  'tables.c',
  'targets.c',
  'vm.c',
)
