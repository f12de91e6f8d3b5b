executable(
  'jitprofd-tap',
  'tap.c',
  objects: jitprofd.extract_all_objects(recursive: false),
  link_args: [
    '-Wl,--wrap=memory_copy,--wrap=memory_read,--wrap=memory_uint',
    '-Wl,--wrap=reader_meet,--wrap=wire_decode',
  ],
  dependencies: daemon_dep,
)

# `ninja fuzzers` builds the rest, in a build directory that has clang and its sanitizers.
fuzzed_sources = files(
  '../../client/dotnet/ipc.c',
  '../../client/sourcemap/map.c',
  '../../client/sourcemap/scan.c',
  '../../client/sourcemap/script.c',
  '../../client/sourcemap/url.c',
  '../../daemon/codemap/describe.c',
  '../../daemon/codemap/event.c',
  '../../daemon/counts/baselines.c',
  '../../daemon/counts/reading.c',
  '../../daemon/counts/scan.c',
  '../../daemon/reader/memory.c',
  '../../daemon/unwind/table.c',
  '../../daemon/worker/arch' / (arch == 'x86_64' ? 'x86_64_decode.c' : 'aarch64_frame.c'),
  '../../daemon/worker/arch' / arch + '_go.c',
  '../../daemon/worker/arch' / arch + '_stubs.c',
  '../../daemon/worker/cfi.c',
  '../../daemon/worker/cfi_program.c',
  '../../daemon/worker/go.c',
  '../../daemon/worker/image.c',
  '../../daemon/worker/span.c',
  '../../daemon/worker/symtab.c',
)
fuzzed_sources += lib_sources
foreach source : daemon_sources
  folder = import('fs').parent(source)
  foreach wanted : ['daemon/runtime', 'daemon/source']
    if folder.contains(wanted)
      fuzzed_sources += source
    endif
  endforeach
endforeach

fuzzed_libraries = [lib_libraries, cc.find_library('m'), libelf, lzma, zlib, decoder]
fuzzed = static_library(
  'fuzzed',
  'fuzz.c',
  fuzzed_sources,
  c_args: ['-fsanitize=fuzzer-no-link', '-fno-strict-aliasing'],
  include_directories: includes,
  dependencies: fuzzed_libraries,
  build_by_default: false,
)
fuzzers = []
foreach name : [
  'cfi',
  'control',
  'dotnet',
  'go',
  'jitdump',
  'ledger',
  'perfmap',
  'readers',
  'registry',
  'segment',
  'sourcemap',
  'wire',
]
  fuzzers += executable(
    'fuzz-' + name,
    name + '.c',
    link_with: fuzzed,
    link_args: ['-fsanitize=fuzzer', name == 'readers' ? '-Wl,--wrap=fd_read_at' : []],
    include_directories: includes,
    dependencies: fuzzed_libraries,
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
