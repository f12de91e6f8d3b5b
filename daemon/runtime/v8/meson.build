daemon_sources += files(
  'build.c',
  'function.c',
  'heap.c',
  'isolate.c',
  'maglev.c',
  'names.c',
  'optimized.c',
  'positions.c',
  'reader.c',
  'reading.c',
  'script.c',
  'v8.c',
)
