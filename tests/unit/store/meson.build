unit_tests += {
  'store': {'sources': files('fixture.c', 'store.c'), 'dependencies': daemon_dep},
  'store-owners': {'sources': files('owners.c'), 'dependencies': daemon_dep},
  'store-rewrite': {'sources': files('fixture.c', 'rewrite.c'), 'dependencies': daemon_dep},
}
