/* Stands in for NVML: 1,755 MHz and 412 W, with the reasons and processes that it is told. */
#include <stdlib.h>

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device) { return 0; }
int nvmlDeviceGetClockInfo(void *device, int type, unsigned *mhz) { return *mhz = 1755, type != 1; }
int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) { return *milliwatts = 412000, 0; }

int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *reasons)
{
    return *reasons = setting("STAND_IN_REASONS", 0), 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, void *processes)
{
    return *count = setting("STAND_IN_PROCESSES", 1), 0;
}
