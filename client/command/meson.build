client_sources += files(
  'child.c',
  'draft.c',
  'hint.c',
  'input.c',
  'output.c',
  'selection.c',
  'status.c',
  'times.c',
  'watch.c',
)
client_commands += ['attach', 'run', 'ctl']
