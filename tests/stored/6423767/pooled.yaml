format: 1
name: 3 traces
cores: 0.9994663888888888
duration_s: 36.0
hosts: 3
groups: {}
outliers: []
features:
  ipc: {value: 0.7186814766635895, low: 0.5111594247723061, median: 0.7975074413413615, high: 0.8723767639647827, source: counted, definition: instructions / cycles}
  dram_gbps: {value: 1.2607696258844445, low: 1.258692542464, median: 1.2611249766400001, high: 1.2625979637759999, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
  dram_read_gbps: {value: 0.9466314023822223, low: 0.9432584246613334, median: 0.9478873634133335, high: 0.9491252073813333, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
  dram_write_gbps: {value: 0.31413822350222226, low: 0.3132637402453334, median: 0.3134988834133333, high: 0.3154602448213334, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
  dram_read_fraction: {value: 0.7508361424222522, low: 0.7493949406553262, median: 0.751620482482853, high: 0.75172399898442, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
    scope: socket}
  dram_bytes_per_ki: {value: 585.4330008750997, low: 483.22380053327095, median: 529.1145593940397, high: 839.9385141746515, source: counted, definition: 1000 * (cas_count_read + cas_count_write) / instructions,
    scope: socket}
  dram_gbps_per_core: {value: 1.261442745749607, low: 1.2592133420480913, median: 1.2610640252121148, high: 1.2639392523662363, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
      / 1e9, scope: socket}
  llc_mpki: {value: 2.5010427941841327, low: 2.4862226556332123, median: 2.5129364641068848, high: 2.513736166611029, source: counted, definition: 1000 * LLC-load-misses / instructions}
  llc_miss_ratio: {value: 0.25010428560582043, low: 0.24862227125502329, median: 0.2512936510349163, high: 0.25137362564731974, source: counted, definition: LLC-load-misses / LLC-loads}
missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
    a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
    peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs a data
    TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
    top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
parts:
  cache:
    name: cache
    cores: 0.9995350000000002
    duration_s: 12.0
    runs: 1
    intervals: 12
    tool: perf stat
    features:
      ipc: {value: 0.8806955775896073, low: 0.4342226600148533, median: 1.0935236332317069, high: 1.1144965316902276, source: counted, definition: instructions / cycles}
      dram_gbps: {value: 1.258422272, low: 1.249122975744, median: 1.25612589056, high: 1.2748272435199999, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
      dram_read_gbps: {value: 0.9427440981333334, low: 0.930732310528, median: 0.94413258752, high: 0.953989726208, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
      dram_write_gbps: {value: 0.31567817386666674, low: 0.31185751244800003, median: 0.31490834432000003, high: 0.32286756044799997, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
      dram_read_fraction: {value: 0.7491476582300455, low: 0.7449772721591594, median: 0.7497718962438742, high: 0.7521478617025091, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
        scope: socket}
      dram_bytes_per_ki: {value: 478.12482732651887, low: 373.0152546517418, median: 385.91991848596115, high: 978.7970031090479, source: counted, definition: 1000 * (cas_count_read + cas_count_write) /
          instructions, scope: socket}
      dram_gbps_per_core: {value: 1.259007710585422, low: 1.2500100886120897, median: 1.2553420266722228, high: 1.2736692732537844, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
          / 1e9, scope: socket}
      llc_mpki: {value: 2.4832544546916933, low: 2.4011895111714283, median: 2.5120148278022647, high: 2.5377387307396955, source: counted, definition: 1000 * LLC-load-misses / instructions}
      llc_miss_ratio: {value: 0.2483254512794796, low: 0.24011895900786956, median: 0.2512014854047702, high: 0.2537738824665172, source: counted, definition: LLC-load-misses / LLC-loads}
    missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
        a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
        peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs a
        data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
        top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
    counts: {task-clock: 11994420000, cycles: 35862497488, instructions: 31583942939, LLC-loads: 315839422, LLC-load-misses: 78430967, cas_count_read: 10788.85, cas_count_write: 3612.6500000000005}
    phases:
    - name: phase1
      cores: 1.00031
      start_s: 0.0
      duration_s: 4.0
      time_share: 0.3333333333333333
      intervals: 4
      features:
        ipc: {value: 0.43941684010676607, low: 0.431048791539709, median: 0.44086576901845487, high: 0.44563151841066256, source: counted, definition: instructions / cycles}
        dram_gbps: {value: 1.2581208064, low: 1.250928623616, median: 1.2603988377600002, high: 1.26212374528, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
        dram_read_gbps: {value: 0.9447433830399999, low: 0.936170749952, median: 0.9480332902399999, high: 0.948710146048, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
        dram_write_gbps: {value: 0.31337742336, low: 0.312244436992, median: 0.31308382208, high: 0.31492145152, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
        dram_read_fraction: {value: 0.7509162699115505, low: 0.7483156900010178, median: 0.7517544857792045, high: 0.7523187071294651, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
          scope: socket}
        dram_bytes_per_ki: {value: 959.2071342792566, low: 935.5970539430898, median: 957.4581124201366, high: 986.7469152656444, source: counted, definition: 1000 * (cas_count_read + cas_count_write) /
            instructions, scope: socket}
        dram_gbps_per_core: {value: 1.2577309098179565, low: 1.252152605000708, median: 1.257602247992506, high: 1.263524085464366, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
            / 1e9, scope: socket}
        llc_mpki: {value: 2.4959483856195925, low: 2.4210567688517846, median: 2.518886904040148, high: 2.541028645333311, source: counted, definition: 1000 * LLC-load-misses / instructions}
        llc_miss_ratio: {value: 0.24959484917086389, low: 0.24210568843643834, median: 0.251888696510421, high: 0.2541028806180171, source: counted, definition: LLC-load-misses / LLC-loads}
      missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
          a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
          peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs
          a data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
          top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
    - name: phase2
      cores: 0.9991475000000001
      start_s: 4.0
      duration_s: 8.0
      time_share: 0.6666666666666666
      intervals: 8
      features:
        ipc: {value: 1.1009345587862942, low: 1.0890617133397997, median: 1.099711062433262, high: 1.1191020849083355, source: counted, definition: instructions / cycles}
        dram_gbps: {value: 1.2585730048000001, low: 1.249161248768, median: 1.2512342835199999, high: 1.27793102848, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
        dram_read_gbps: {value: 0.9417444556800001, low: 0.930184953856, median: 0.9392619520000001, high: 0.955287863296, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
        dram_write_gbps: {value: 0.31682854912, low: 0.311726964736, median: 0.31610372096, high: 0.32393501081599996, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
        dram_read_fraction: {value: 0.748263670115547, low: 0.7444634846233354, median: 0.7488283296311711, high: 0.7511947480208636, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
          scope: socket}
        dram_bytes_per_ki: {value: 382.29167712358037, low: 371.5564148990736, median: 383.956203053633, high: 391.5035040622475, source: counted, definition: 1000 * (cas_count_read + cas_count_write) /
            instructions, scope: socket}
        dram_gbps_per_core: {value: 1.2596468537428158, low: 1.2499255947811452, median: 1.255255928526413, high: 1.2741941459486357, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
            / 1e9, scope: socket}
        llc_mpki: {value: 2.48072578262935, low: 2.4099614135230487, median: 2.4839311171844476, high: 2.5326122186787967, source: counted, definition: 1000 * LLC-load-misses / instructions}
        llc_miss_ratio: {value: 0.24807258312314365, low: 0.24099614444358225, median: 0.24839311482209764, high: 0.25326122647077326, source: counted, definition: LLC-load-misses / LLC-loads}
      missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
          a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
          peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs
          a data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
          top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
  db:
    name: db
    cores: 1.0000483333333332
    duration_s: 12.0
    runs: 1
    intervals: 12
    tool: perf stat
    features:
      ipc: {value: 0.4793429784868556, low: 0.23779728264268926, median: 0.5973624391791947, high: 0.6060555771901874, source: counted, definition: instructions / cycles}
      dram_gbps: {value: 1.2611249766400001, low: 1.244225601536, median: 1.2592873472000001, high: 1.2824713625600002, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
      dram_read_gbps: {value: 0.9478873634133335, low: 0.933102092288, median: 0.94613536768, high: 0.9654899834880001, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
      dram_write_gbps: {value: 0.3132376132266667, low: 0.30787606937600004, median: 0.31289507839999997, high: 0.319530467328, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
      dram_read_fraction: {value: 0.751620482482853, low: 0.7482868184446676, median: 0.751404507852687, high: 0.7548223406252023, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
        scope: socket}
      dram_bytes_per_ki: {value: 874.474509150275, low: 688.7159272974562, median: 708.8192094571232, high: 1775.9226859143075, source: counted, definition: 1000 * (cas_count_read + cas_count_write) / instructions,
        scope: socket}
      dram_gbps_per_core: {value: 1.2610640252121148, low: 1.242493477923924, median: 1.2582705282782203, high: 1.2882541251705146, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
          / 1e9, scope: socket}
      llc_mpki: {value: 2.513825022444823, low: 2.422266466984707, median: 2.512820597924046, high: 2.5798245312734283, source: counted, definition: 1000 * LLC-load-misses / instructions}
      llc_miss_ratio: {value: 0.2513825117153646, low: 0.2422266684753967, median: 0.251282073484975, high: 0.25798245840481693, source: counted, definition: LLC-load-misses / LLC-loads}
    missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
        a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
        peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs a
        data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
        top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
    counts: {task-clock: 12000580000, cycles: 36103212582, instructions: 17305821452, LLC-loads: 173058208, LLC-load-misses: 43503807, cas_count_read: 10847.710000000001, cas_count_write: 3584.7200000000003}
    phases:
    - name: phase1
      cores: 1.0009000000000001
      start_s: 0.0
      duration_s: 4.0
      time_share: 0.3333333333333333
      intervals: 4
      features:
        ipc: {value: 0.23818932902477308, low: 0.23773839251996853, median: 0.23800587293950706, high: 0.2388884537545807, source: counted, definition: instructions / cycles}
        dram_gbps: {value: 1.26151032832, low: 1.249060585472, median: 1.2592349184, high: 1.277145645056, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
        dram_read_gbps: {value: 0.94942527488, low: 0.9361204183040001, median: 0.94916050944, high: 0.963100803072, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
        dram_write_gbps: {value: 0.31208505344, low: 0.308723843072, median: 0.31289507839999997, high: 0.31431222886399995, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
        dram_read_fraction: {value: 0.7526099894436733, low: 0.7493758224497616, median: 0.7537610688700016, high: 0.754184503458914, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
          scope: socket}
        dram_bytes_per_ki: {value: 1758.2838433842794, low: 1726.4110827456996, median: 1768.689482861684, high: 1776.2836472057716, source: counted, definition: 1000 * (cas_count_read + cas_count_write)
            / instructions, scope: socket}
        dram_gbps_per_core: {value: 1.2603759899290636, low: 1.239917004346346, median: 1.2582705282782203, high: 1.2841161385592468, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
            / 1e9, scope: socket}
        llc_mpki: {value: 2.466984445633449, low: 2.413271407655348, median: 2.4677859815021264, high: 2.519564778479066, source: counted, definition: 1000 * LLC-load-misses / instructions}
        llc_miss_ratio: {value: 0.24669846209951674, low: 0.24132715776859323, median: 0.2467786184679397, high: 0.2519564916837274, source: counted, definition: LLC-load-misses / LLC-loads}
      missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
          a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
          peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs
          a data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
          top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
    - name: phase2
      cores: 0.9996225000000001
      start_s: 4.0
      duration_s: 8.0
      time_share: 0.6666666666666666
      intervals: 8
      features:
        ipc: {value: 0.6001345007456663, low: 0.5964562898491608, median: 0.5983367568292961, high: 0.6073882940073373, source: counted, definition: instructions / cycles}
        dram_gbps: {value: 1.2609323008000002, low: 1.243193802752, median: 1.2592873472000001, high: 1.281175846912, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
        dram_read_gbps: {value: 0.9471184076800001, low: 0.932630757376, median: 0.94613536768, high: 0.962587000832, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
        dram_write_gbps: {value: 0.31381389312, low: 0.308453834752, median: 0.3132882944, high: 0.319748571136, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
        dram_read_fraction: {value: 0.7511255022011091, low: 0.7486571858425739, median: 0.7507283802877378, high: 0.7543500074424832, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
          scope: socket}
        dram_bytes_per_ki: {value: 698.7732368073189, low: 688.1711622752257, median: 695.1983058098726, high: 712.3357473311738, source: counted, definition: 1000 * (cas_count_read + cas_count_write) /
            instructions, scope: socket}
        dram_gbps_per_core: {value: 1.2614084825021445, low: 1.2469574705068052, median: 1.2582253390267581, high: 1.282824840590023, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
            / 1e9, scope: socket}
        llc_mpki: {value: 2.5231369278799125, low: 2.4718915161807087, median: 2.5233931936020864, high: 2.587963663106145, source: counted, definition: 1000 * LLC-load-misses / instructions}
        llc_miss_ratio: {value: 0.25231370061820024, low: 0.24718916174231598, median: 0.25233932662723785, high: 0.25879637291927293, source: counted, definition: LLC-load-misses / LLC-loads}
      missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
          a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
          peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs
          a data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
          top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
  web:
    name: web
    cores: 0.9988158333333333
    duration_s: 12.0
    runs: 1
    intervals: 12
    tool: perf stat
    features:
      ipc: {value: 0.7975074413413615, low: 0.3933209607873565, median: 0.9922433821518495, high: 1.0133375744318653, source: counted, definition: instructions / cycles}
      dram_gbps: {value: 1.2627616290133332, low: 1.2481593344, median: 1.2660716339200002, high: 1.2755523338239998, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
      dram_read_gbps: {value: 0.9492627456, low: 0.934602604544, median: 0.94955896832, high: 0.965492604928, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
      dram_write_gbps: {value: 0.3134988834133333, low: 0.31005972889600003, median: 0.31356616703999995, high: 0.317313253376, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
      dram_read_fraction: {value: 0.7517355008179275, low: 0.7484419038239091, median: 0.7511430434793713, high: 0.7569210617742675, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
        scope: socket}
      dram_bytes_per_ki: {value: 529.1145593940397, low: 415.1316320259936, median: 427.0694535733978, high: 1064.8984096567053, source: counted, definition: 1000 * (cas_count_read + cas_count_write) /
          instructions, scope: socket}
      dram_gbps_per_core: {value: 1.2642587220500277, low: 1.2426564849205606, median: 1.2660774426387218, high: 1.2812601585552306, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
          / 1e9, scope: socket}
      llc_mpki: {value: 2.5129364641068848, low: 2.441888331628571, median: 2.514109267604937, high: 2.5901045787169474, source: counted, definition: 1000 * LLC-load-misses / instructions}
      llc_miss_ratio: {value: 0.2512936510349163, low: 0.2441888347313489, median: 0.25141093950126703, high: 0.25901046268128314, source: counted, definition: LLC-load-misses / LLC-loads}
    missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
        a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
        peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs a
        data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
        top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
    counts: {task-clock: 11985790000, cycles: 35910228347, instructions: 28638674327, LLC-loads: 286386738, LLC-load-misses: 71967169, cas_count_read: 10863.45, cas_count_write: 3587.7099999999996}
    phases:
    - name: phase1
      cores: 0.99607
      start_s: 0.0
      duration_s: 4.0
      time_share: 0.3333333333333333
      intervals: 4
      features:
        ipc: {value: 0.3973885945702742, low: 0.39234964809656475, median: 0.39554464528322786, high: 0.4050966243889729, source: counted, definition: instructions / cycles}
        dram_gbps: {value: 1.26431264768, low: 1.251040821248, median: 1.2663075635199998, high: 1.2747915919359998, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
        dram_read_gbps: {value: 0.9522171084800001, low: 0.9369692405760001, median: 0.9541674598400001, high: 0.96473448448, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
        dram_write_gbps: {value: 0.3120955392, low: 0.310057107456, median: 0.31214010368, high: 0.314071580672, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
        dram_read_fraction: {value: 0.7531500299607917, low: 0.7489433057520717, median: 0.7535034816744416, high: 0.7567751448445191, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
          scope: socket}
        dram_bytes_per_ki: {value: 1056.3351552237984, low: 1045.9522600070002, median: 1055.694287240309, high: 1067.8042892609976, source: counted, definition: 1000 * (cas_count_read + cas_count_write)
            / instructions, scope: socket}
        dram_gbps_per_core: {value: 1.2693010006124068, low: 1.255432131390833, median: 1.2723732826576875, high: 1.2788752768385292, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
            / 1e9, scope: socket}
        llc_mpki: {value: 2.5191217162768886, low: 2.4796017885966406, median: 2.514109267604937, high: 2.5666850554572123, source: counted, definition: 1000 * LLC-load-misses / instructions}
        llc_miss_ratio: {value: 0.25191218109897445, low: 0.2479601908556319, median: 0.25141093950126703, high: 0.2566685076607638, source: counted, definition: LLC-load-misses / LLC-loads}
      missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
          a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
          peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs
          a data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
          top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
    - name: phase2
      cores: 1.00018875
      start_s: 4.0
      duration_s: 8.0
      time_share: 0.6666666666666666
      intervals: 8
      features:
        ipc: {value: 0.9995144597753555, low: 0.9890849964471682, median: 0.9966566552219418, high: 1.017984301978382, source: counted, definition: instructions / cycles}
        dram_gbps: {value: 1.2619861196799997, low: 1.249006583808, median: 1.2644673126400001, high: 1.27304728576, source: counted, definition: (cas_count_read + cas_count_write) / seconds / 1e9, scope: socket}
        dram_read_gbps: {value: 0.9477855641599999, low: 0.9369283461119999, median: 0.94705811456, high: 0.9612374835199999, source: counted, definition: cas_count_read / seconds / 1e9, scope: socket}
        dram_write_gbps: {value: 0.31420055552, low: 0.310462906368, median: 0.31450988544, high: 0.317697032192, source: counted, definition: cas_count_write / seconds / 1e9, scope: socket}
        dram_read_fraction: {value: 0.7510269323725436, low: 0.7488699010723957, median: 0.7502153940297662, high: 0.7550635914284627, source: counted, definition: cas_count_read / (cas_count_read + cas_count_write),
          scope: socket}
        dram_bytes_per_ki: {value: 423.2876447046378, low: 413.54915267417437, median: 426.3624768930533, high: 427.92957612003505, source: counted, definition: 1000 * (cas_count_read + cas_count_write)
            / instructions, scope: socket}
        dram_gbps_per_core: {value: 1.261747964751653, low: 1.241537202797042, median: 1.2648476321356263, high: 1.27935458796742, source: counted, definition: (cas_count_read + cas_count_write) / task-clock
            / 1e9, scope: socket}
        llc_mpki: {value: 2.511694922788308, low: 2.4389455912545497, median: 2.5061486471820276, high: 2.5901452666020366, source: counted, definition: 1000 * LLC-load-misses / instructions}
        llc_miss_ratio: {value: 0.25116949593298943, low: 0.24389456072064, median: 0.25061486864153315, high: 0.2590145319565957, source: counted, definition: LLC-load-misses / LLC-loads}
      missing: {throughput_gbps: needs a benchmark that declares its bytes, ns_per_access: needs a benchmark that declares its accesses, latency_ns: 'needs dependent loads, as in the chase kernel', gflops: needs
          a benchmark that declares floating-point work, instructions_per_access: 'needs instructions, and a benchmark that declares its accesses', dram_utilization: needs DRAM traffic and the memory system's
          peak, l2_mpki: needs an L2 miss event and instructions, l1d_mpki: needs an L1 data miss event and instructions, l1i_mpki: needs an L1 instruction miss event and instructions, dtlb_mpki: needs
          a data TLB miss event and instructions, itlb_mpki: needs an instruction TLB miss event and instructions, branch_mpki: 'branch-misses: not supported', topdown_frontend: needs top-down events, topdown_backend: needs
          top-down events, topdown_bad_speculation: needs top-down events, topdown_retiring: needs top-down events}
