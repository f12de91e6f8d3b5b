# Each folder adds to client_sources. A NAME in client_commands makes jitprof-NAME from NAME.c.
client_sources = []
client_commands = ['report']
# By NAME, a dependency with what only that command is linked with.
client_extras = {}
subdir('annotate')
subdir('code')
subdir('control')
subdir('command')
subdir('counters')
subdir('diff')
subdir('dotnet')
subdir('elf')
subdir('export')
subdir('gc')
subdir('heap')
subdir('html')
subdir('launch')
subdir('native')
subdir('query')
subdir('render')
subdir('report')
subdir('sourcemap')
subdir('target')
subdir('top')
subdir('trace')

client_libraries = [lib_dep, cc.find_library('m'), libdeflate, libdw, libelf, libiberty, protobuf, zlib, decoder]
client_dep = declare_dependency(
  link_with: static_library('client', client_sources, dependencies: client_libraries),
  dependencies: client_libraries,
)

client_programs = {}
foreach name : client_commands
  client_programs += {
    name: executable(
      'jitprof-' + name,
      name + '.c',
      dependencies: [client_dep, client_extras.get(name, [])],
      install: true,
    ),
  }
endforeach

subdir('push')
client_programs += {
  'push': executable('jitprof-push', 'push.c', dependencies: push_dep, install: true),
}
