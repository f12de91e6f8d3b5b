executable(
  'jitprofd-tap',
  'census.c',
  'tap.c',
  objects: jitprofd.extract_all_objects(recursive: false),
  link_args: [
    '-Wl,--wrap=memory_copy,--wrap=memory_read,--wrap=memory_uint',
    '-Wl,--wrap=reader_meet,--wrap=v8_spaces_at,--wrap=wire_decode',
  ],
  dependencies: daemon_dep,
)

# `ninja fuzzers` builds the rest, in a build directory that has clang and its sanitizers.
fuzzed_sources = files(
  '../../client/dotnet/ipc.c',
  '../../client/heap/histogram.c',
  '../../client/sourcemap/map.c',
  '../../client/sourcemap/scan.c',
  '../../client/sourcemap/script.c',
  '../../client/sourcemap/url.c',
  '../../daemon/alloc/allocators.c',
  '../../daemon/codemap/describe.c',
  '../../daemon/codemap/event.c',
  '../../daemon/counts/baselines.c',
  '../../daemon/counts/reading.c',
  '../../daemon/counts/scan.c',
  '../../daemon/reader/memory.c',
  '../../daemon/unwind/table.c',
)
fuzzed_sources += lib_sources
foreach source : daemon_sources
  folder = import('fs').parent(source)
  foreach wanted : ['daemon/runtime', 'daemon/source', 'daemon/worker']
    if folder.contains(wanted)
      fuzzed_sources += source
    endif
  endforeach
endforeach

fuzzed_libraries = [lib_libraries, cc.find_library('m'), libelf, lzma, zlib, decoder]
fuzzed = static_library(
  'fuzzed',
  'census.c',
  'fuzz.c',
  'image.c',
  fuzzed_sources,
  c_args: ['-fsanitize=fuzzer-no-link', '-fno-strict-aliasing'],
  include_directories: includes,
  dependencies: fuzzed_libraries,
  build_by_default: false,
)
fuzzers = []
foreach name : [
  'census',
  'cfi',
  'control',
  'dotnet',
  'go',
  'histogram',
  'jitdump',
  'ledger',
  'perfmap',
  'readers',
  'registry',
  'segment',
  'sourcemap',
  'symbols',
  'wire',
]
  # A census has seeds of its own, but is a reader like the others.
  main = name == 'census' ? 'readers' : name
  fuzzers += executable(
    'fuzz-' + name,
    main + '.c',
    link_with: fuzzed,
    link_args: ['-fsanitize=fuzzer', main == 'readers' ? '-Wl,--wrap=fd_read_at' : []],
    include_directories: includes,
    dependencies: fuzzed_libraries,
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
