daemon_sources += files(
  'bun.c',
  'heap.c',
  'inlining.c',
  'jsc.c',
  'layout.c',
  'names.c',
  'owner.c',
  'reader.c',
  'roots.c',
  'wyhash.c',
)
