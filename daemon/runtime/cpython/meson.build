daemon_sources += files(
  'code.c',
  'cpython.c',
  'gc.c',
  'layout.c',
  'lines.c',
)
