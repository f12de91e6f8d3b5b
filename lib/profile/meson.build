lib_sources += files('vocabulary.c')
