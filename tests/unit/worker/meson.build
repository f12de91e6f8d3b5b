worker_support = declare_dependency(
  sources: 'support.c',
  compile_args: [
    '-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'),
    '-DCOMPILER="@0@"'.format(' '.join(cc.cmd_array())),
  ],
  dependencies: [daemon_dep, dependency('libdw')],
)
if arch != 'x86_64'
  unit_tests += {'worker-' + arch: {'sources': files('arch' / arch + '.c'), 'dependencies': worker_support}}
  subdir_done() # the fixtures of the rest are x86-64 assembly
endif
foreach name : ['cfi', 'infer', 'languages', 'points', 'process', 'rules', 'symbols']
  unit_tests += {
    'worker-' + name: {'sources': files('test_' + name + '.c'), 'dependencies': worker_support},
  }
endforeach
