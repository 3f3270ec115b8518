/* Takes one step for each letter of its argument, so that its instructions can be added up.
 * Every step does the same work once: in place, or after fork, vfork, posix_spawn or exec. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static void work(void)
{
    for (volatile int i = 0; i < 2000000; i++) {
    }
}

static void take(char step, char *self)
{
    char *again[] = {self, "w", NULL};
    pid_t child;
    if (step == 'w') {
        work();
    } else if (step == 'f' && !fork()) {
        work();
        _exit(0);
    } else if (step == 's') {
        posix_spawn(&child, self, NULL, NULL, again, environ);
    } else if (step == 'e' || (step == 'v' && !vfork())) {
        execv(self, again);
        _exit(1);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    for (const char *step = argv[argc - 1]; *step; step++) {
        take(*step, argv[0]);
    }
}
