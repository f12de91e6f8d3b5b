unit_tests += {
  'jsc-heap': {'sources': files('heap.c'), 'dependencies': daemon_dep},
  'jsc-names': {'sources': files('names.c'), 'dependencies': daemon_dep},
}
