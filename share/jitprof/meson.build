# jitprof-run finds these from its own folder, so the build tree gets copies in the same place.
configure_file(input: 'yjit.rb', output: 'yjit.rb', copy: true, install_dir: shared_dir)
configure_file(input: 'jitprof.ini', output: 'jitprof.ini', copy: true, install_dir: shared_dir)
configure_file(input: 'alloc.cjs', output: 'alloc.cjs', copy: true, install_dir: shared_dir)
