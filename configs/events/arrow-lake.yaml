description: Intel Arrow Lake and Lunar Lake. Architectural events, top-down, and the P-cores' L1D
inherits: intel
aliases: [arl, arrowlake, lnl, lunarlake, lunar-lake]
match: [{family: 6, models: [0xbd, 0xc5, 0xc6]}]
hybrid: true
counters: 6
fixed: [cycles, instructions, slots]
events:
  l1d.replacement: cpu_core/event=0x51,umask=0x04/  # L1D.L1_REPLACEMENT: umask 1 is the L0
  slots: cpu_core/slots/
  cas_count_*: ~
  data_read: uncore_imc_free_running/data_read/
  data_write: uncore_imc_free_running/data_write/
