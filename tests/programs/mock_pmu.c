// Preloaded, it makes this machine look like another one to perf, to sh and to perfprint.
//
// $MOCK_HOST is a folder with that host's files, and with a list of its events: "type config rate"
// on each line. A hardware event is opened as a software clock, and its count is then multiplied
// by its rate. An event that is not listed reads zero, and one with a negative rate is refused.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
enum { DESCRIPTORS = 8192, MEMBERS = 32 };

static struct {
    uint64_t format;
    bool never_runs;
    int members, on_counters;
    double rates[MEMBERS];
} groups[DESCRIPTORS];

static const char *mocked(const char *path, char *buffer) {
    static const char *const replaced[] = {"/proc/cpuinfo", "/sys/bus/event_source",
                                           "/sys/devices/system/cpu/smt"};
    for (size_t i = 0; path && i < sizeof replaced / sizeof *replaced; i++)
        if (!strncmp(path, replaced[i], strlen(replaced[i]))) {
            snprintf(buffer, PATH_MAX, "%s%s", getenv("MOCK_HOST"), path);
            return buffer;
        }
    return path;
}
#define MOCKED(path) mocked(path, (char[PATH_MAX]){0})

int open64(const char *path, int flags, int mode) { return REAL(open64)(MOCKED(path), flags, mode); }
int open(const char *path, int flags, int mode) { return REAL(open)(MOCKED(path), flags, mode); }
DIR *opendir(const char *path) { return REAL(opendir)(MOCKED(path)); }
int stat64(const char *path, struct stat64 *found) { return REAL(stat64)(MOCKED(path), found); }
int lstat64(const char *path, struct stat64 *found) { return REAL(lstat64)(MOCKED(path), found); }

static double rate_of(uint32_t type, uint64_t config) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/rates", getenv("MOCK_HOST"));
    FILE *rates = fopen(path, "r");
    uint32_t listed_type;
    uint64_t listed_config;
    double rate, found = 0;
    while (fscanf(rates, "%" SCNu32 " %" SCNu64 " %lf", &listed_type, &listed_config, &rate) == 3)
        if (listed_type == type && listed_config == config) found = rate;
    fclose(rates);
    return found;
}

long syscall(long number, ...) {
    long a[6];
    va_list given;
    va_start(given, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(given, long);
    va_end(given);
    if (number != SYS_perf_event_open)
        return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);

    struct perf_event_attr attr = {0}, *asked = (void *)a[0];
    memcpy(&attr, asked, asked->size && asked->size < sizeof attr ? asked->size : sizeof attr);
    int leader = (int)a[3];
    bool is_software = attr.type == PERF_TYPE_SOFTWARE;
    double rate = is_software ? 1 : rate_of(attr.type, attr.config);
    bool is_full = leader >= 0 && groups[leader].on_counters >= rate_of(UINT32_MAX, attr.type) &&
                   rate_of(UINT32_MAX, attr.type) > 0;
    if (rate < 0 || is_full) return errno = is_full ? EINVAL : ENOENT, -1;
    if (!is_software) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.config1 = attr.config2 = 0;
    }
    long fd = REAL(syscall)(number, &attr, a[1], a[2], a[3], a[4]);
    if (fd < 0 || fd >= DESCRIPTORS) return fd;
    groups[fd].format = attr.read_format;
    groups[fd].members = 1, groups[fd].on_counters = !is_software, groups[fd].rates[0] = rate;
    // Another program's CPU-wide groups would get the counters before any task's.
    groups[fd].never_runs = !is_software && (int)a[1] >= 0 && getenv("MOCK_RIVAL");
    if (leader >= 0 && groups[leader].members < MEMBERS) {
        groups[leader].rates[groups[leader].members++] = rate;
        groups[leader].on_counters += !is_software;
    }
    return fd;
}

ssize_t read(int fd, void *buffer, size_t size) {
    ssize_t got = REAL(read)(fd, buffer, size);
    if (got <= 0 || fd >= DESCRIPTORS || !groups[fd].members) return got;
    uint64_t *fields = buffer, format = groups[fd].format;
    if (groups[fd].never_runs) memset(fields + 2, 0, got - 16);  // the time running, and any counts
    if (!(format & PERF_FORMAT_GROUP)) {
        fields[0] *= groups[fd].never_runs ? 0 : groups[fd].rates[0];
        return got;
    }
    int times = __builtin_popcount(format & 3), each = (got / 8 - 1 - times) / fields[0];
    for (uint64_t i = 0; i < fields[0]; i++) fields[1 + times + i * each] *= groups[fd].rates[i];
    return got;
}

int close(int fd) {
    if (fd >= 0 && fd < DESCRIPTORS) groups[fd].members = 0;
    return REAL(close)(fd);
}
