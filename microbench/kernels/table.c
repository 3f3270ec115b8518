#include "kernel.h"

#include <string.h>

extern const struct kernel stride_kernel, read_kernel, write_kernel, copy_kernel, triad_kernel,
    chase_kernel, fma_kernel, loaded_kernel, mix_kernel, calibrate_kernel, einsum_kernel;

static const struct kernel *const kernels[] = {
    &stride_kernel, &read_kernel,   &write_kernel, &copy_kernel,      &triad_kernel,  &chase_kernel,
    &fma_kernel,    &loaded_kernel, &mix_kernel,   &calibrate_kernel, &einsum_kernel,
};

const struct kernel *kernel_named(const char *name)
{
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(kernels[i]->name, name) == 0)
            return kernels[i];
    fail("there is no kernel %s", name);
}
