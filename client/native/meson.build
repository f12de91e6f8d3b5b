client_sources += files(
  'child.c',
  'describe.c',
  'download.c',
  'file.c',
  'locator.c',
  'native.c',
  'search.c',
  'sections.c',
  'symbols.c',
  'unit.c',
)
