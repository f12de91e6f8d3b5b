# jitprof-run finds these from its own folder, so the build tree gets copies in the same place.
fs.copyfile('yjit.rb', install: true, install_dir: shared_dir)
fs.copyfile('jitprof.ini', install: true, install_dir: shared_dir)
fs.copyfile('alloc.cjs', install: true, install_dir: shared_dir)
