daemon_sources += files('runtime.c')
daemon_sources += files('dotnet/dotnet.c', 'dotnet/names.c')
subdir('v8')
subdir('cpython')
