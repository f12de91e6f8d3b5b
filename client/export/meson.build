protoc = [find_program('protoc-c'), '--c_out=@OUTDIR@', '--proto_path=@CURRENT_SOURCE_DIR@', '@INPUT@']
protoc_output = ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h']

client_sources += files('export.c', 'pprof.c', 'rows.c', 'speedscope.c')
pprof_messages = custom_target(input: 'profile.proto', output: protoc_output, command: protoc)
client_sources += pprof_messages
