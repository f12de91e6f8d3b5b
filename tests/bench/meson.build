executable('announce', 'announce.c', dependencies: libjitprof_dep)
executable('calls', 'calls.c', dependencies: libjitprof_dep)
executable('usage', 'usage.c')
executable('scopes', 'scopes.c', dependencies: libjitprof_dep)
executable('counters', 'counters.c', dependencies: libjitprof_dep)
executable('marking', 'marking.c', dependencies: libjitprof_dep)
shared_module('counted-malloc', 'counted_malloc.c', dependencies: libjitprof_static_dep, override_options: ['b_sanitize=none'])
executable('deep', 'deep.c', dependencies: lib_dep)
executable('floor', 'floor.c', dependencies: libbpf)
executable('laps', 'laps.c', c_args: no_frame_pointers, kwargs: workload)
executable('otlp-sink', 'otlp_sink.c')
executable(
  'jitprofd-replay',
  'replay.c',
  objects: jitprofd.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=sampler_drain',
  dependencies: daemon_dep,
)
