#include "counters.h"

#include "team.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct reading {
    uint64_t count, enabled, running;
};

struct event {
    struct perf_event_attr attr;
    int worker, group, cpu;
    int fd, error;
    bool leads;
    struct reading before, after;
    struct event *next_of_worker, *next;
};

/* Each worker walks a list of its own, so that its cost does not grow with the team. */
static struct list {
    struct event *first, *last;
} all, *of_worker;

#define FOR_EACH_EVENT(event, worker)                                                              \
    for (struct event *event = of_worker ? of_worker[worker].first : NULL; event;                  \
         event = event->next_of_worker)

static void allow_more_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void counters_add(const struct request *request)
{
    if (!of_worker) {
        of_worker = allocate(team_size() * sizeof *of_worker);
        allow_more_descriptors();
    }
    bool user_only = request_int(request, "user_only");
    struct event *event = allocate(sizeof *event);
    event->attr = (struct perf_event_attr){
        .size = sizeof event->attr,
        .type = request_int(request, "type"),
        .config = request_int(request, "config"),
        .config1 = request_int(request, "config1"),
        .config2 = request_int(request, "config2"),
        .pinned = request_int(request, "pinned"),
        .exclude_kernel = user_only,
        .exclude_hv = user_only,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    event->worker = request_int(request, "worker");
    event->group = request_int(request, "group");
    event->cpu = request_int(request, "cpu");
    if (event->worker < 0 || event->worker >= team_size())
        fail("there is no worker %d", event->worker);

    struct list *own = &of_worker[event->worker];
    *(own->last ? &own->last->next_of_worker : &own->first) = event;
    *(all.last ? &all.last->next : &all.first) = event;
    own->last = all.last = event;
}

void counters_open(int worker)
{
    /* The first member that opens leads, so a refused event costs its group nothing else. */
    const struct event *leader = NULL;
    FOR_EACH_EVENT (event, worker) {
        event->leads = !leader || leader->group != event->group;
        event->attr.disabled = event->leads;
        event->fd = syscall(SYS_perf_event_open, &event->attr, event->cpu < 0 ? 0 : -1, event->cpu,
                            event->leads ? -1 : leader->fd, PERF_FLAG_FD_CLOEXEC);
        if (event->fd < 0)
            event->error = errno;
        else if (event->leads)
            leader = event;
    }
}

void counters_close(int worker)
{
    FOR_EACH_EVENT (event, worker)
        if (event->fd >= 0)
            close(event->fd);
}

static bool is_open(const struct event *event, bool shared)
{
    return event->fd >= 0 && (event->cpu >= 0) == shared;
}

static void take_reading(struct event *event, struct reading *reading)
{
    /* A pinned event that found no free counter reads as end of file. */
    ssize_t got = read(event->fd, reading, sizeof *reading);
    if (got != sizeof *reading)
        event->error = got < 0 ? errno : EBUSY;
}

static void switch_leaders(int worker, bool shared, unsigned long how)
{
    FOR_EACH_EVENT (event, worker)
        if (is_open(event, shared) && event->leads)
            ioctl(event->fd, how, 0);
}

void counters_start(int worker, bool shared)
{
    /* A reset would clear the count but not the times, so readings are differences. */
    FOR_EACH_EVENT (event, worker)
        if (is_open(event, shared))
            take_reading(event, &event->before);
    switch_leaders(worker, shared, PERF_EVENT_IOC_ENABLE);
}

void counters_stop(int worker, bool shared)
{
    switch_leaders(worker, shared, PERF_EVENT_IOC_DISABLE);
    FOR_EACH_EVENT (event, worker)
        if (is_open(event, shared))
            take_reading(event, &event->after);
}

void counters_print_and_clear(void)
{
    answer("[");
    for (struct event *event = all.first, *next; event; event = next) {
        if (event->error)
            answer("{\"errno\":%d}", event->error);
        else
            answer("{\"count\":%" PRIu64 ",\"enabled\":%" PRIu64 ",\"running\":%" PRIu64 "}",
                   event->after.count - event->before.count,
                   event->after.enabled - event->before.enabled,
                   event->after.running - event->before.running);
        next = event->next;
        answer("%s", next ? "," : "");
        of_worker[event->worker] = (struct list){0};
        free(event);
    }
    all = (struct list){0};
    answer("]");
}
