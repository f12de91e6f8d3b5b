client_commands += 'top'
client_sources += files('browser.c', 'live.c', 'page.c', 'rows.c')
client_extras += {
  'top': declare_dependency(sources: files('screen.c'), dependencies: dependency('ncursesw')),
}
