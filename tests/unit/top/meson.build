unit_tests += {
  'top': {'sources': files('browser.c', '../client/fixture.c'), 'dependencies': client_dep},
}
