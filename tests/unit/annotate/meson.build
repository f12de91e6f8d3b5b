unit_tests += {
  'annotate-code': {'sources': files('arch' / host_machine.cpu_family() + '.c'), 'dependencies': client_dep},
}
