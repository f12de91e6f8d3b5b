daemon_sources = files(
  'config.c',
  'codemap/codemap.c',
  'codemap/describe.c',
  'codemap/event.c',
  'codemap/history.c',
  'codemap/late.c',
  'codemap/span.c',
  'engine/counters.c',
  'engine/engine.c',
  'engine/job.c',
  'engine/quota.c',
  'engine/steps.c',
  'keeper/arch' / arch + '.c',
  'keeper/compilations.c',
  'keeper/fetch.c',
  'keeper/keeper.c',
  'keeper/records.c',
  'keeper/stuck.c',
  'monitor/cgroup.c',
  'monitor/collector.c',
  'monitor/events.c',
  'monitor/monitor.c',
  'monitor/opener.c',
  'monitor/privilege.c',
  'monitor/programs.c',
  'monitor/request.c',
  'monitor/session.c',
  'process/discover.c',
  'process/feed.c',
  'process/file.c',
  'process/inspect.c',
  'process/largest.c',
  'process/module.c',
  'process/owner.c',
  'process/process.c',
  'process/procfs.c',
  'process/roster.c',
  'process/space.c',
  'process/tracker.c',
  'reader/known.c',
  'reader/memory.c',
  'reader/reader.c',
  'resolver/backlog.c',
  'resolver/frames.c',
  'resolver/namer.c',
  'resolver/noted.c',
  'resolver/resolver.c',
  'resolver/scopes.c',
  'resolver/timed.c',
  'sampler/cpus.c',
  'sampler/peek.c',
  'sampler/recording.c',
  'sampler/sampler.c',
  'sampler/sideband.c',
  'server/announce.c',
  'server/attach.c',
  'server/candidate.c',
  'server/command.c',
  'server/heap.c',
  'server/history.c',
  'server/server.c',
  'server/stack.c',
  'server/status.c',
  'server/turns.c',
  'snapshot/census.c',
  'snapshot/round.c',
  'snapshot/snapshot.c',
  'unwind/arena.c',
  'unwind/finish.c',
  'unwind/publish.c',
  'unwind/remote.c',
  'unwind/table.c',
)
subdir('gc')
subdir('counts')
subdir('alloc')
subdir('offcpu')
subdir('probe')
subdir('runtime')
subdir('source')
subdir('store')
subdir('worker')

daemon_libraries = [lib_dep, cc.find_library('m'), libbpf, libcap, libelf, libseccomp, libsystemd, lzma, zlib, decoder]
daemon_dep = declare_dependency(
  link_with: static_library(
    'daemon',
    daemon_sources,
    collector_skeleton,
    c_args: [
      '-DCONFIG_PATH="@0@"'.format(sysconfdir / 'jitprof/jitprofd.conf'),
      # The collector, which unwind/remote.c includes, reads buffers as whatever they hold.
      '-fno-strict-aliasing',
    ],
    dependencies: daemon_libraries,
  ),
  dependencies: daemon_libraries,
)

jitprofd = executable('jitprofd', 'main.c', dependencies: daemon_dep, install: true)
