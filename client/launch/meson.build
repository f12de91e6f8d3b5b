client_sources += files('litter.c', 'luajit.c', 'plan.c', 'program.c', 'survey.c', 'switches.c')
