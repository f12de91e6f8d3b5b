# Profiles of these programs have known answers, so every build type compiles them the same way.
workload_options = [
  'optimization=2',
  'debug=true',
  'b_sanitize=none',
  'b_lto=false',
  'b_coverage=false',
]
no_frame_pointers = ['-fomit-frame-pointer', '-fasynchronous-unwind-tables']
workload = {
  'include_directories': includes,
  'override_options': workload_options,
  # They cannot link with a sanitized libjitprof, and that build is for the unit tests.
  'build_by_default': get_option('b_sanitize') == 'none',
  # Tests copy a program, and its libraries beside it, to where other users can reach them.
  'build_rpath': '$ORIGIN',
}

plugins = {}
foreach name, frame_bytes : {'first': 8, 'other': 72}
  plugin = shared_library(
    name,
    'plugin.c',
    c_args: no_frame_pointers + [
      '-DPLUGIN_WORK=@0@_work'.format(name),
      '-DPLUGIN_FRAME_BYTES=@0@'.format(frame_bytes),
    ],
    kwargs: workload,
  )
  plugins += {name: plugin}
endforeach

foreach name, extra : {
  'launch': {},
  'allocs': {'dependencies': [libjitprof_dep, threads]},
  'regress': {},
  'split': {},
  'blocking': {'dependencies': threads},
  'bustle': {},
  'embedder': {'dependencies': dependency('dl')},
  'fakejit': {'dependencies': libjitprof_dep},
  'family': {'dependencies': threads},
  'graph': {'dependencies': libjitprof_static_dep},
  'reload': {'dependencies': dependency('dl')},
  'scenes': {'link_with': plugins['first']},
  'symbols': {'export_dynamic': true, 'link_args': '-Wl,--build-id'},
  'waiters': {'dependencies': threads},
}
  executable(name, name + '.c', c_args: no_frame_pointers, pie: true, kwargs: workload + extra)
endforeach

foreach name, extra : {
  'scoped': {'dependencies': [libjitprof_dep, threads]},
  'scoped-static': {'dependencies': [libjitprof_static_dep, threads], 'link_args': '-static'},
}
  executable(name, 'scoped.c', c_args: no_frame_pointers, kwargs: workload + extra)
endforeach

executable('hot-native', 'hot/hot.c', kwargs: workload)

static_library('crowd', 'crowd.c', c_args: no_frame_pointers, kwargs: workload)

foreach linker : ['bfd', 'gold', 'lld']
  if cc.has_link_argument('-fuse-ld=' + linker)
    foreach layout, flag : {'pie': '-pie', 'nopie': '-no-pie', 'static': '-static'}
      executable(
        'split-@0@-@1@'.format(linker, layout),
        'split.c',
        c_args: no_frame_pointers,
        link_args: ['-fuse-ld=' + linker, flag],
        pie: layout == 'pie',
        kwargs: workload,
      )
    endforeach
  endif
endforeach

jni_headers = '/usr/lib/jvm/java-17-openjdk-@0@/include'.format(arch == 'x86_64' ? 'amd64' : 'arm64')
jni_args = ['-isystem', jni_headers, '-isystem', jni_headers / 'linux']
if cc.has_header('jni.h', args: jni_args)
  shared_library('scenes-jni', 'java/scenes_jni.c', c_args: no_frame_pointers + jni_args, kwargs: workload)
endif

executable('scripted', 'scripted.c', dependencies: lib_dep)
