project(
  'jitprof',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

fs = import('fs')
cc = meson.get_compiler('c')
arch = host_machine.cpu_family()
if arch not in ['x86_64', 'aarch64'] or host_machine.endian() != 'little'
  error('jitprof supports x86-64 and arm64, and this machine is ' + arch)
endif

sysconfdir = get_option('prefix') / get_option('sysconfdir')
bindir = get_option('prefix') / get_option('bindir')
doc_dir = get_option('datadir') / 'doc/jitprof'
shared_dir = bindir / '../share/jitprof'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DJITPROF_VERSION="@0@"'.format(meson.project_version()),
  '-fsigned-char', # as on x86-64 and in BPF
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wshadow',
  '-Wvla',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  language: 'c',
)
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

# Headers are named from the root ("lib/base/cursor.h"), public ones as <jitprof/wire.h>.
includes = include_directories('.', 'include')

glib = dependency('glib-2.0', version: '>= 2.68')
jansson = dependency('jansson')
libbpf = dependency('libbpf', version: '>= 1.1')
libcap = dependency('libcap')
libdeflate = dependency('libdeflate')
libdw = dependency('libdw', version: '>= 0.180')
libelf = dependency('libelf')
libiberty = cc.find_library('iberty')
libseccomp = dependency('libseccomp')
libsystemd = dependency('libsystemd')
lzma = dependency('liblzma')
protobuf = dependency('libprotobuf-c')
threads = dependency('threads')
xxhash = dependency('libxxhash')
zlib = dependency('zlib')
zstd = dependency('libzstd')
decoder = arch == 'x86_64' ? cc.find_library('Zydis') : dependency('capstone')

subdir('lib')
subdir('bpf')
subdir('agents')
subdir('daemon')
subdir('client')
subdir('share/jitprof')
subdir('examples')
subdir('systemd')
subdir('man')
subdir('completion')
install_data('README.md', 'CHANGELOG.md', install_dir: doc_dir)
install_subdir('docs', install_dir: doc_dir)
if get_option('tests')
  subdir('tests')
endif
