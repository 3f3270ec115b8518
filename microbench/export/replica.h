/* What main.c needs of the replica kernel. */
#pragma once

#include "knobs.h"
#include "regions.h"

typedef struct replica proxy;
#define proxy_run replica_run
#define proxy_is_right replica_is_right

static inline void proxy_start(proxy *replica, char *(*patterned)(size_t), uint64_t seed)
{
    struct replica_knobs knobs = KNOBS;
    replica_read_regions(&knobs, REGIONS);
    replica_start(replica, &knobs, patterned(replica_bytes(&knobs)), seed);
    replica_warm(replica, WARM_BYTES);
}

static inline double proxy_accesses(const proxy *replica)
{
    return replica->rounds * replica->accesses;
}
