/* Slows a proxy to a duty cycle or a fixed pace, as a service at fixed traffic is. */
#pragma once

#include <stdint.h>
#include <time.h>

enum { SHORTEST_SLEEP_NS = 200000 };

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Returns the time slept. Oversleeping is made up in later rounds. */
static inline int64_t run_paced(void (*run_round)(void *), void *state, uint64_t rounds,
                                double duty, double ns_a_round)
{
    const int64_t start = now_ns();
    int64_t slept = 0;
    for (uint64_t done = 1; done <= rounds; done++) {
        run_round(state);
        int64_t now = now_ns();
        int64_t by_duty = (now - start - slept) / duty, by_pace = done * ns_a_round;
        int64_t ahead = start + (by_duty > by_pace ? by_duty : by_pace) - now;
        if (ahead > (done == rounds ? SHORTEST_SLEEP_NS / 4 : SHORTEST_SLEEP_NS)) {
            nanosleep(&(struct timespec){ahead / 1000000000, ahead % 1000000000}, NULL);
            slept += now_ns() - now;
        }
    }
    return slept;
}
