/* `crowd N` has N threads alive at once. `crowd nobody PROGRAM` drops root and then runs it. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_barrier_t everyone;

static void *wait_for_the_rest(void *unused)
{
    pthread_barrier_wait(&everyone);
    return unused;
}

int main(int count, char **words)
{
    if (!strcmp(words[1], "nobody"))
        return setuid(65534) || (count > 2 && execvp(words[2], words + 2));
    int threads = atoi(words[1]);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&everyone, NULL, threads);
    for (pthread_t thread; --threads;)
        if (pthread_create(&thread, &small, wait_for_the_rest, NULL))
            return 1;
    wait_for_the_rest(NULL);
    return 0;
}
