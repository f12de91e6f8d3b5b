daemon_sources += files(
  'function.c',
  'gc.c',
  'heap.c',
  'lines.c',
  'names.c',
  'reader.c',
  'stubs.c',
  'version.c',
)
