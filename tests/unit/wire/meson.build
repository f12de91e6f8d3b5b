wire_test_dependencies = [daemon_dep, libjitprof_static_dep, threads]
unit_tests += {
  'wire': {'sources': files('wire_test.c'), 'dependencies': daemon_dep},
  'libjitprof': {
    'sources': files('library_test.c', 'support.c'),
    'dependencies': wire_test_dependencies,
  },
  'collector-api': {
    'sources': files('collector_test.c', 'support.c'),
    'dependencies': wire_test_dependencies,
  },
  'scopes': {'sources': files('scopes_test.c'), 'dependencies': [glib, libjitprof_static_dep, threads]},
  'counters': {
    'sources': files('counters_test.c', 'support.c'),
    'dependencies': wire_test_dependencies,
  },
  'registry': {
    'sources': files('registry_test.c', 'support.c'),
    'dependencies': wire_test_dependencies,
  },
  'registry-races': {
    'sources': files('race_test.c', 'support.c'),
    'dependencies': wire_test_dependencies,
  },
}
