description: Intel Arrow Lake and Lunar Lake. Architectural events, and the P-cores' L1D
inherits: intel
aliases: [arl, arrowlake, lnl, lunarlake, lunar-lake]
match: [{family: 6, models: [0xbd, 0xc5, 0xc6]}]
hybrid: true
counters: 6
events:
  l1d.replacement: cpu_core/event=0x51,umask=0x05/  # umask 1 counts the L0 here
  data_read: uncore_imc_free_running/data_read/
  data_write: uncore_imc_free_running/data_write/
