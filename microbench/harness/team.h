/* One pinned thread for each CPU. The calling thread is worker 0. */
#pragma once

#include <stdbool.h>

typedef void team_job(int worker, void *context);

/* `cpus` is a comma-separated list. */
void team_start(const char *cpus);
int team_size(void);

/* Runs the job on every worker and waits for all. Between jobs the workers sleep. */
void team_run(team_job *job, void *context);

/* A barrier for use inside a job. It spins, so that all leave within a microsecond. */
void team_align(void);

/* A barrier too, which tells every worker whether any of them said yes. */
bool team_any(bool yes);
