client_sources += files(
  'diff.c',
  'files.c',
  'flat.c',
  'json.c',
  'match.c',
  'noise.c',
  'pair.c',
  'request.c',
  'text.c',
  'tree.c',
  'view.c',
)
