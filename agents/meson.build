libjitprof_sources = files(
  'libjitprof/collection.c',
  'libjitprof/alloc.c',
  'libjitprof/context.c',
  'libjitprof/counters.c',
  'libjitprof/encode.c',
  'libjitprof/jitprof.c',
  'libjitprof/ledger.c',
  'libjitprof/ledger_cells.c',
  'libjitprof/memfd.c',
  'libjitprof/offer.c',
  'libjitprof/regions.c',
  'libjitprof/registry.c',
  'libjitprof/ring.c',
  'libjitprof/scopes.c',
  'libjitprof/survey.c',
  'libjitprof/survey_encode.c',
  'libjitprof/sweep.c',
  'libjitprof/switches.c',
)
libjitprof_map = meson.current_source_dir() / 'libjitprof/libjitprof.map'

libjitprof = both_libraries(
  'jitprof',
  libjitprof_sources,
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  # Never unloaded, since a process has one registry for life.
  link_args: ['-Wl,--version-script=' + libjitprof_map, '-Wl,-z,nodelete'],
  link_depends: libjitprof_map,
  version: meson.project_version(),
  install: true,
)
libjitprof_dep = declare_dependency(
  link_with: libjitprof.get_shared_lib(),
  include_directories: includes,
)
libjitprof_static_dep = declare_dependency(
  link_with: libjitprof.get_static_lib(),
  include_directories: includes,
)

install_headers('../include/jitprof/collector.h', subdir: 'jitprof')
install_headers('../include/jitprof/jitprof.h', '../include/jitprof/wire.h', subdir: 'jitprof')
install_headers('../include/jitprof/counters.h', subdir: 'jitprof')
import('pkgconfig').generate(
  libjitprof,
  name: 'libjitprof',
  filebase: 'jitprof',
  description: 'Tells the jitprof profiler what generated code is',
)

subdir('jvmti')

# jitprof-run looks for it in these two places.
fs.copyfile('luajit/jitprof.lua', install: true, install_dir: 'share/lua/5.1')
