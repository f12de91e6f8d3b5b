# A library of its own, so that no other command loads libcurl.
push_libraries = [client_dep, dependency('libcurl', version: '>= 7.85')]
push_messages = custom_target(input: 'push.proto', output: protoc_output, command: protoc)
push_dep = declare_dependency(
  sources: [pprof_messages[1], push_messages[1]],
  link_with: static_library(
    'push',
    files('collect.c', 'credentials.c', 'history.c', 'labels.c'),
    files('outbox.c', 'pack.c', 'pusher.c', 'remote.c', 'state.c'),
    push_messages,
    dependencies: push_libraries,
  ),
  dependencies: push_libraries,
)
