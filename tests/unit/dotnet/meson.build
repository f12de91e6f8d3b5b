unit_tests += {
  'dotnet-client': {'sources': files('client.c'), 'dependencies': client_dep},
  'dotnet-code': {
    'sources': files('code.c', '../source/dump.c', '../source/followed.c'),
    'dependencies': daemon_dep,
  },
}
