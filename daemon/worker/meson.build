daemon_sources += files('cfi.c', 'cfi_program.c', 'span.c')
