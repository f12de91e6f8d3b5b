subdir('file')
subdir('wire')
