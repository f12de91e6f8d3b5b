unit_tests += {
  'dotnet-client': {'sources': files('client.c'), 'dependencies': client_dep},
}
if arch != 'x86_64'
  subdir_done() # the rest is about x86-64 code
endif
unit_tests += {
  'dotnet-code': {
    'sources': files('code.c', '../source/dump.c', '../source/followed.c'),
    'dependencies': daemon_dep,
  },
}
