# Published figures of production services. The citation and locator say where each was read.

- name: meta-feed-bergamo
  description: Feed ranking and aggregation at Meta
  hardware: AMD EPYC Bergamo
  citation: &citation-meta-feed-bergamo https://github.com/facebookresearch/DCPerf/pull/704
  locator: "description, Bergamo results, production targets in parentheses"
  caveat: >-
    The targets that FeedSim's authors calibrate to. Events are not named. The source gives 176
    cores without saying whether physical or logical.
  features:
    ipc: [0.6, 0.8]
    l1i_mpki: 21

- name: meta-feed-grace
  description: Feed ranking and aggregation at Meta
  hardware: NVIDIA Grace (Arm)
  citation: *citation-meta-feed-bergamo
  locator: "description, Grace results, production target in parentheses"
  caveat: "The target that FeedSim's authors calibrate to, on 72 cores."
  features:
    ipc: 1.05

- name: meta-feed-2022
  description: Meta's feed tier, 2022
  hardware: not stated
  citation: https://github.com/facebookresearch/DCPerf/issues/22
  locator: "description"
  caveat: >-
    Good to an order of magnitude: the source says that FeedSim, at about 10 to 11, is ten times
    production. The TLB level is not named.
  features:
    dtlb_mpki: [1.0, 1.1]
