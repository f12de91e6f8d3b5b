unit_tests += {
  'base': {'sources': files('base.c'), 'dependencies': lib_dep},
  'profile': {'sources': files('profile.c', 'script.c'), 'dependencies': lib_dep},
  'profile-format': {'sources': files('format.c', 'script.c'), 'dependencies': lib_dep},
  'profile-damage': {'sources': files('damage.c', 'script.c'), 'dependencies': lib_dep},
  'profile-records': {'sources': files('records.c', 'script.c'), 'dependencies': lib_dep},
  'profile-tail': {'sources': files('tail.c'), 'dependencies': lib_dep},
  'selection': {'sources': files('selection.c'), 'dependencies': lib_dep},
}

executable('measure-format', 'measure.c', dependencies: lib_dep)
