description: Any CPU. Only the events that mean the same everywhere
counters: 4
events:
  cycles: cycles
  instructions: instructions
  branch-misses: branch-misses
