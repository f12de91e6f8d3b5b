# Profiles of these programs have known answers, so every build type compiles them the same way.
workload_options = ['optimization=2', 'debug=true', 'b_sanitize=none', 'b_lto=false', 'b_coverage=false']
no_frame_pointers = ['-fomit-frame-pointer', '-fasynchronous-unwind-tables']

foreach name : ['launch', 'split']
  executable(
    name,
    name + '.c',
    c_args: no_frame_pointers,
    include_directories: includes,
    override_options: workload_options,
    pie: true,
  )
endforeach
