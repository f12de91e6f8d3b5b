unit_tests += {'dart': {'sources': files('dart.c'), 'dependencies': daemon_dep}}
