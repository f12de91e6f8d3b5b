# systemd looks in these below /usr and /usr/local. Asking pkg-config would lead outside the prefix.
unitdir = get_option('prefix') / 'lib/systemd/system'
sysusersdir = get_option('prefix') / 'lib/sysusers.d'

configure_file(
  input: 'jitprofd.service.in',
  output: 'jitprofd.service',
  configuration: {'bindir': bindir, 'sysusersdir': sysusersdir},
  install_dir: unitdir,
)
install_data('sysusers.conf', rename: 'jitprof.conf', install_dir: sysusersdir)
meson.add_install_script(
  'install-config',
  files('jitprofd.conf'),
  sysconfdir / 'jitprof/jitprofd.conf',
)
