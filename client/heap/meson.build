client_sources += files(
  'await.c',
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
