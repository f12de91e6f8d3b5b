client_sources += files(
  'cells.c',
  'fit.c',
  'folded.c',
  'json.c',
  'output.c',
  'request.c',
  'text.c',
  'text_flat.c',
  'text_tree.c',
)
