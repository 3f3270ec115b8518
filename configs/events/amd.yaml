description: Any AMD CPU since Zen. The generic cache events count the L2 there
inherits: generic
vendor: amd
match: [{family: 0x17-0xff}]
counters: 6
events:
  cache-misses: cache-misses
  # The amd_umc PMUs came with Zen 4 and Linux 6.7, which finds them on any later CPU too.
  umc_cas_cmd.rd: amd_umc/event=0x0a,rdwrmask=1/
  umc_cas_cmd.wr: amd_umc/event=0x0a,rdwrmask=2/
