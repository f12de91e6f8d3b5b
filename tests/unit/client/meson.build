unit_tests += {'report-calls': {'sources': files('calls.c'), 'dependencies': client_dep}}
unit_tests += {'diff-noise': {'sources': files('noise.c'), 'dependencies': client_dep}}
unit_tests += {'report-names': {'sources': files('names.c'), 'dependencies': client_dep}}
unit_tests += {'report-surveys': {'sources': files('surveys.c'), 'dependencies': client_dep}}
unit_tests += {'sourcemap': {'sources': files('sourcemap.c'), 'dependencies': client_dep}}
foreach name : ['categories', 'diff', 'gc', 'merge', 'shapes', 'tiers', 'totals', 'views']
  unit_tests += {
    'report-' + name: {
      'sources': files(name + '.c', 'fixture.c'),
      'dependencies': client_dep,
      'depends': [client_programs['ctl'], client_programs['report']],
    },
  }
endforeach
executable('locate', 'locate.c', dependencies: client_dep)
unit_tests += {
  'native': {
    'sources': files('native.c', 'fixture.c'),
    'dependencies': [
      client_dep,
      declare_dependency(compile_args: '-g', link_args: '-Wl,--build-id'),
    ],
    'depends': client_programs['report'],
  },
}
unit_tests += {
  'stored-code': {
    'sources': files('code.c', 'fixture.c'),
    'dependencies': client_dep,
    'depends': [client_programs['annotate'], client_programs['ctl']],
  },
}
unit_tests += {
  'push': {
    'sources': files('push.c', 'fixture.c'),
    'dependencies': push_dep,
    'depends': client_programs['report'],
  },
}
