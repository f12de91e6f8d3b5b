clang = find_program('clang')
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'])

# Debian keeps <asm/...> under the host's triplet, where a BPF target does not look.
triplet = run_command(cc.cmd_array(), '-dumpmachine', check: true).stdout().strip()
sysroot = meson.get_external_property('sys_root', '/')

bpf_flags = [
  '--target=bpf',
  '-mcpu=v3',
  '-D__TARGET_ARCH_' + {'aarch64': 'arm64', 'x86_64': 'x86'}[arch],
  '--sysroot=' + sysroot,
  '-std=gnu11',
  '-ffreestanding',
  '-O2',
  '-g',
  '-Wall',
  '-Wextra',
  '-Wno-unused-parameter',
  '-I' + meson.project_source_root(),
  '-idirafter', sysroot / 'usr/include' / triplet,
  '-idirafter', libbpf.get_variable('includedir'),
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

collector_unlinked = custom_target(
  input: 'collector.bpf.c',
  output: 'collector.unlinked.o',
  depfile: 'collector.d',
  command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)

# Linking drops the DWARF and keeps the BTF.
collector_object = custom_target(
  input: collector_unlinked,
  output: 'collector.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)

collector_skeleton = custom_target(
  input: collector_object,
  output: 'collector.skel.h',
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'collector_bpf'],
  capture: true,
)
