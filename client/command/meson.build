client_sources += files(
  'child.c',
  'covers.c',
  'draft.c',
  'dump.c',
  'hint.c',
  'input.c',
  'output.c',
  'progress.c',
  'selection.c',
  'stack.c',
  'stack_text.c',
  'status.c',
  'times.c',
  'watch.c',
)
client_commands += ['attach', 'run', 'ctl']
