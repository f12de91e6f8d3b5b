daemon_sources += files(
  'build.c',
  'function.c',
  'heap.c',
  'names.c',
  'positions.c',
  'reader.c',
  'script.c',
  'v8.c',
)
