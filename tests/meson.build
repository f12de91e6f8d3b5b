subdir('workloads')
subdir('unit')
subdir('bench')
subdir('fuzz')
