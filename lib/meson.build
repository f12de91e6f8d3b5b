lib_sources = files(
  'base/fd.c',
  'base/installed.c',
  'base/log.c',
  'base/options.c',
  'base/sandbox.c',
  'base/started.c',
  'base/text.c',
  'control/message.c',
  'control/session.c',
)
subdir('profile')

lib_libraries = [glib, jansson, libseccomp, xxhash, zstd]
lib_dep = declare_dependency(
  link_with: static_library(
    'shared',
    lib_sources,
    include_directories: includes,
    dependencies: lib_libraries,
  ),
  include_directories: includes,
  dependencies: lib_libraries,
)
