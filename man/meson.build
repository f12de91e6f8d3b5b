summaries = {
  'jitprofd': 'sample the stacks of all processes, all the time',
  'jitprof-annotate': 'show the hot lines and instructions of a function',
  'jitprof-attach': 'record running processes',
  'jitprof-ctl': 'inspect and control jitprofd',
  'jitprof-push': 'send profiles to Grafana Pyroscope',
  'jitprof-report': 'show or export a profile',
  'jitprof-run': 'run a command and record it',
  'jitprof-top': 'watch the hottest functions live',
}

# A page is made by running its program.
if meson.can_run_host_binaries()
  find_program('help2man')
  foreach name, program : client_programs + {'daemon': jitprofd}
    section = name == 'daemon' ? '8' : '1'
    custom_target(
      output: program.name() + '.' + section,
      command: [files('make-page'), program, section, meson.project_version(), summaries[program.name()]],
      depend_files: 'common.h2m',
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + section,
    )
  endforeach
endif
