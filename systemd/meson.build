# systemd looks in these below /usr and /usr/local. Asking pkg-config would lead outside the prefix.
unitdir = get_option('prefix') / 'lib/systemd/system'
sysusersdir = get_option('prefix') / 'lib/sysusers.d'

foreach unit : ['jitprofd.service', 'jitprof-push.service']
  configure_file(
    input: unit + '.in',
    output: unit,
    configuration: {'bindir': bindir, 'sysconfdir': sysconfdir, 'sysusersdir': sysusersdir},
    install_dir: unitdir,
  )
endforeach
install_data('sysusers.conf', rename: 'jitprof.conf', install_dir: sysusersdir)
foreach config : ['jitprofd.conf', 'push.conf']
  meson.add_install_script('install-config', files(config), sysconfdir / 'jitprof' / config)
endforeach
