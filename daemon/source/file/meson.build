daemon_sources += files('follower.c', 'jitdump.c', 'jitdump_lines.c', 'perfmap.c', 'unflushed.c')
