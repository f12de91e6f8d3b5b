client_sources += files('litter.c', 'plan.c', 'program.c', 'survey.c', 'switches.c')
