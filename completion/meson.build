# bash loads a command's completion from the file of that name.
bash_dir = get_option('datadir') / 'bash-completion/completions'
install_data('jitprof.bash', rename: 'jitprofd', install_dir: bash_dir)
foreach name, program : client_programs
  install_symlink(program.name(), pointing_to: 'jitprofd', install_dir: bash_dir)
endforeach
install_data('_jitprof', install_dir: get_option('datadir') / get_option('zsh_completions'))
