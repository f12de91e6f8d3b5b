# Each folder adds {name: {'sources': ..., 'dependencies': ..., 'depends': ...}} to unit_tests.
unit_tests = {}
subdir('annotate')
subdir('client')
subdir('command')
subdir('cpython')
subdir('daemon')
subdir('dotnet')
subdir('heap')
subdir('hotspot')
subdir('jsc')
subdir('lib')
subdir('source')
subdir('store')
subdir('top')
subdir('dart')
subdir('v8')
subdir('wire')
subdir('worker')

unit_main = declare_dependency(sources: 'main.c', dependencies: dependency('check'))
foreach name, unit : unit_tests
  # Emulation is slow, so a cross build has only the tests of its machine's own files.
  if meson.is_cross_build() and not (name.endswith(arch) or name == 'annotate-code')
    continue
  endif
  test(
    name,
    executable(
      'test-' + name,
      unit['sources'],
      include_directories: includes,
      dependencies: [unit_main, unit['dependencies']],
    ),
    depends: unit.get('depends', []),
    env: {
      'JITPROF_BUILD_DIR': meson.project_build_root(),
      'CK_DEFAULT_TIMEOUT': '120',
      'G_DEBUG': 'fatal-criticals',
    },
    timeout: 600,
  )
endforeach
