/*
 * The GPU harness, which speaks the CPU harness's protocol: `harness DEVICE CACHE_BYTES [REQUESTS]`.
 * A profiler may run the program several times, so requests can come from a file.
 */
#include "points.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static struct device device;

static void start(const struct request *request, int index, uint64_t cached_bytes)
{
    device = device_open(index);
    device.cached_bytes = cached_bytes;
    device.spare_at = request_int(request, "slab_bytes") / 256 * 256;
    if (device.spare_at)
        device_allocate(device.spare_at + 2 * cached_bytes);
    for (char *c = device.name; *c; c++)
        *c = *c < ' ' || *c == '"' || *c == '\\' ? ' ' : *c;
    answer("{\"name\":\"%s\",\"kind\":\"%s\",\"l2_bytes\":%" PRIu64 ",\"free_bytes\":%" PRIu64
           ",\"units\":%d,\"architecture\":\"%s\",\"pci_address\":\"%s\",\"memory_khz\":%d,"
           "\"bus_bits\":%d,\"has_doubles\":%d,\"has_peer\":%d}\n",
           device.name, device.is_cpu ? "cpu" : "gpu", device.l2_bytes, device.free_bytes,
           device.units, device.architecture, device.pci_address, device.memory_khz,
           device.bus_bits, device.has_doubles, device.has_peer);
}

/* With `iterations=0` it makes exactly two launches, the second for a profiler to count. */
static void run(const struct request *request)
{
    struct point point = point_prepare(request, &device);
    uint64_t iterations = request_int(request, "iterations");
    int64_t shortest = request_int(request, "min_ns"), elapsed;
    iterations = iterations ? iterations : point.iterations_a_launch;
    point_run(&point,
              iterations < point.iterations_a_launch ? iterations : point.iterations_a_launch);
    for (;;) {
        device_start_timer();
        point_run(&point, iterations);
        if ((elapsed = device_elapsed_ns()) >= shortest)
            break;
        double growth = 1.4 * shortest / (elapsed + 1);
        iterations = (uint64_t)(iterations * (growth < 100 ? growth : 100)) + 1;
    }
    answer("{\"iterations\":%" PRIu64 ",\"ns\":%" PRId64 ",\"pass\":1,\"read_footprint\":%" PRIu64
           ",\"write_footprint\":%" PRIu64 ",\"work\":{\"bytes\":%.17g,\"accesses\":%.17g,"
           "\"flops\":%.17g},\"workers\":[{\"ns\":%" PRId64 ",\"cpu_ns\":%" PRId64
           ",\"preemptions\":0,\"verified\":%s}],\"events\":[]}\n",
           iterations, elapsed, point.read_footprint, point.write_footprint, point.bytes,
           point.accesses, point.flops, elapsed, elapsed,
           point.is_right(&point) ? "true" : "false");
}

int main(int count, char **words)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (count < 3 || (count > 3 && !freopen(words[3], "r", stdin)))
        fail("usage: harness DEVICE CACHE_BYTES [REQUESTS]");
    for (struct request request; request_read(&request);) {
        if (strcmp(request.verb, "start") == 0)
            start(&request, atoi(words[1]), atoll(words[2]));
        else if (strcmp(request.verb, "run") == 0 && device.units)
            run(&request);
        else
            fail("unexpected request %s", request.verb);
    }
    return 0;
}
