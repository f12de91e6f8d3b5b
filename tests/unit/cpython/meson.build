unit_tests += {'cpython': {'sources': files('cpython.c'), 'dependencies': daemon_dep}}
