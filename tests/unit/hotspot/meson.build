unit_tests += {'hotspot': {'sources': files('hotspot.c'), 'dependencies': daemon_dep}}
