/* Prints libpfm4's config for each event named, or "-" where it knows none. */
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>

int main(int count, char **names)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return 1;
    for (int i = 1; i < count; i++) {
        struct perf_event_attr attr = {0};
        pfm_perf_encode_arg_t result = {.attr = &attr, .size = sizeof result};
        pfm_pmu_encode_arg_t raw = {.size = sizeof raw};
        if (pfm_get_os_event_encoding(names[i], PFM_PLM3, PFM_OS_PERF_EVENT, &result) == 0)
            printf("%#llx\n", (unsigned long long)attr.config);
        /* For perf it wants an uncore PMU to be in sysfs. The register's low bits need none. */
        else if (pfm_get_os_event_encoding(names[i], PFM_PLM3, PFM_OS_NONE, &raw) == 0)
            printf("%#llx\n", (unsigned long long)raw.codes[0] & 0xffff);
        else
            puts("-");
    }
    return 0;
}
