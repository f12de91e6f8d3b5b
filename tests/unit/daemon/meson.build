foreach name : [
    'arena', 'codemap', 'config', 'feed', 'keeper', 'late', 'procfs', 'quota', 'space', 'span',
    'steps', 'table',
]
    unit_tests += {'daemon-' + name: {'sources': files(name + '.c'), 'dependencies': daemon_dep}}
endforeach
unit_tests += {
    'daemon-alloc': {
        'sources': files('alloc.c', '../../../agents/jvmti/class_name.c'),
        'dependencies': [daemon_dep, libjitprof_static_dep],
    },
    'daemon-walker': {'sources': files('stack.c', 'walker.c'), 'dependencies': daemon_dep},
    'daemon-' + arch: {'sources': files('stack.c', 'arch' / arch + '.c'), 'dependencies': daemon_dep},
}
