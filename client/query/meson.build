client_sources += files(
  'calls.c',
  'counters.c',
  'demangle.c',
  'entry.c',
  'flat.c',
  'query.c',
  'tree.c',
)
