client_sources += files('censuses.c',
  'histogram.c',
  'jvm.c',
  'take.c', 'marking.c', 'pages.c', 'survey_text.c', 'surveys.c', 'text.c', 'view.c')
