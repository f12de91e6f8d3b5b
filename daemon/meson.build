daemon_sources = files(
  'codemap/event.c',
  'engine/job.c',
  'unwind/table.c',
)
subdir('runtime')
subdir('source')
subdir('store')
subdir('worker')

daemon_libraries = [lib_dep, libbpf, libcap, libelf, libseccomp, libsystemd, lzma, zlib, zydis]
daemon_dep = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_libraries),
  dependencies: daemon_libraries,
)
