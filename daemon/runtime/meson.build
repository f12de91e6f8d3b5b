daemon_sources += files('runtime.c')
daemon_sources += files('dotnet/arch/x86_64_osr.c', 'dotnet/dotnet.c', 'dotnet/names.c')
subdir('v8')
subdir('cpython')
