description: Intel Granite Rapids. Each memory channel has two halves, and both must be counted
inherits: sapphire-rapids
aliases: [gnr, graniterapids]
match: [{family: 6, models: [0xad, 0xae]}]
events:
  cas_count_read: ~
  cas_count_write: ~
  unc_m_cas_count_sch0.rd: uncore_imc/event=0x05,umask=0xcf/
  unc_m_cas_count_sch1.rd: uncore_imc/event=0x06,umask=0xcf/
  unc_m_cas_count_sch0.wr: uncore_imc/event=0x05,umask=0xf0/
  unc_m_cas_count_sch1.wr: uncore_imc/event=0x06,umask=0xf0/
