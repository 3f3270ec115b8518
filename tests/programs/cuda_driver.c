/* Stands in for libcuda: as many devices of compute capability 9.0 as STAND_IN_GPUS says. */
#include <stdlib.h>

int cuInit(unsigned flags)
{
    return atoi(getenv("STAND_IN_GPUS")) ? 0 : 100;
}

int cuDriverGetVersion(int *version)
{
    *version = getenv("STAND_IN_OLD_DRIVER") ? 12040 : 13000;
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = atoi(getenv("STAND_IN_GPUS"));
    return 0;
}

int cuDeviceGet(int *device, int index)
{
    *device = index;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    *value = attribute == 75 ? 9 : 0;
    return 0;
}
