client_sources += files(
  'censuses.c',
  'histogram.c',
  'jvm.c',
  'marking.c',
  'pages.c',
  'survey_text.c',
  'surveys.c',
  'take.c',
  'text.c',
  'view.c',
)
