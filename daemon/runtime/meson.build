daemon_sources += files('runtime.c', 'v8/names.c', 'v8/v8.c')
daemon_sources += files('dotnet/dotnet.c', 'dotnet/names.c')
