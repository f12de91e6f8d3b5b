client_sources += files('allocations.c', 'litter.c', 'luajit.c', 'plan.c', 'program.c', 'survey.c', 'switches.c')
