jdk_home = get_option('jdk')
if jdk_home == ''
  javac = find_program('javac', required: false)
  if javac.found()
    up = javac.full_path() / '../..'
    jdk_home = run_command('realpath', '--canonicalize-missing', up, check: true).stdout().strip()
  endif
endif
jdk_args = ['-isystem', jdk_home / 'include', '-isystem', jdk_home / 'include/linux']

jvmti = get_option('jvmti')
if not jvmti.disabled() and cc.has_header_symbol(
  'jvmti.h',
  'JVMTI_EVENT_SAMPLED_OBJECT_ALLOC',
  args: jdk_args,
  required: jvmti.enabled(),
)
  # jitprof-run looks for it in these two places.
  shared_module(
    'jitprof-jvmti',
    'agent.c',
    'class_name.c',
    c_args: jdk_args,
    include_directories: includes,
    dependencies: [libjitprof_static_dep, threads],
    gnu_symbol_visibility: 'hidden',
    override_options: ['b_sanitize=none'],
    link_args: ['-Wl,-z,nodelete', '-Wl,--exclude-libs,ALL'],
    install: true,
    install_dir: bindir / '../lib/jitprof',
  )
endif
