client_sources += files(
  'cells.c',
  'fit.c',
  'folded.c',
  'forks.c',
  'json.c',
  'measure.c',
  'request.c',
  'sink.c',
  'text.c',
  'text_flat.c',
  'text_tiers.c',
  'text_tree.c',
)
