# Each module comes after those that it imports.
page_sources = files(
  'page/index.html',
  'page/style.css',
  'page/dom.mjs',
  'page/data.mjs',
  'page/words.mjs',
  'page/slice.mjs',
  'page/boxes.mjs',
  'page/colours.mjs',
  'page/flame.mjs',
  'page/timeline.mjs',
  'page/table.mjs',
  'page/filters.mjs',
  'page/single.mjs',
  'page/comparison.mjs',
  'page/main.mjs',
)
client_sources += files('comparison.c', 'page.c', 'profile.c', 'timeline.c')
client_sources += custom_target(
  output: 'embedded.c',
  input: [files('embed.py'), page_sources],
  command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', page_sources],
)
