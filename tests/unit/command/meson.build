unit_tests += {
  'command-hint': {'sources': files('hint.c'), 'dependencies': client_dep},
  'command-selection': {'sources': files('selection.c'), 'dependencies': client_dep},
  'command-status': {'sources': files('status.c'), 'dependencies': client_dep},
  'command-times': {'sources': files('times.c'), 'dependencies': client_dep},
}
