description: What Xeons share since Skylake. It matches no CPU itself
inherits: intel
restricted:
  - l1d.replacement
  - l2_rqsts.all_code_rd
  - l2_lines_in.all
  - dtlb_load_misses.walk_completed
  - itlb_misses.walk_completed
events:
  l1d.replacement: event=0x51,umask=0x01
  l2_rqsts.all_code_rd: event=0x24,umask=0xe4
  l2_lines_in.all: event=0xf1,umask=0x1f
  dtlb_load_misses.walk_completed: event=0x08,umask=0x0e
  itlb_misses.walk_completed: event=0x85,umask=0x0e
  br_misp_retired.all_branches: event=0xc5
  cas_count_*_sch*: ~
