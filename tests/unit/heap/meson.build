unit_tests += {
  'heap-census': {'sources': files('census.c'), 'dependencies': client_dep},
  'heap-page': {'sources': files('page.c'), 'dependencies': daemon_dep},
}
