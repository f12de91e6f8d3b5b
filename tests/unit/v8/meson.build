unit_tests += {
  'v8-heap': {'sources': files('heap.c'), 'dependencies': daemon_dep},
  'v8-tables': {'sources': files('tables.c'), 'dependencies': daemon_dep},
}
