subdir('workloads')
subdir('unit')
subdir('bench')
