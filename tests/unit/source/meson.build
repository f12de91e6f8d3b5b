unit_tests += {
  'runtime': {'sources': files('runtime.c'), 'dependencies': daemon_dep},
  'perfmap': {'sources': files('perfmap.c', 'followed.c'), 'dependencies': daemon_dep},
  'jitdump': {'sources': files('jitdump.c', 'dump.c', 'followed.c'), 'dependencies': daemon_dep},
  'jitdump-details': {
    'sources': files('jitdump_details.c', 'dump.c', 'followed.c'),
    'dependencies': daemon_dep,
  },
}
