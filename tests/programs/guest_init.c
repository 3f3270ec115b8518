/* The first process of an emulated Arm host: lists its PMU, then becomes the harness. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

static void attach(const char *kind, const char *where)
{
    mkdir(where, 0755);
    mount(kind, where, kind, 0, NULL);
}

int main(void)
{
    attach("devtmpfs", "/dev");
    attach("proc", "/proc");
    attach("sysfs", "/sys");
    int line = open("/dev/ttyAMA0", O_RDWR | O_NOCTTY);
    struct termios mode;
    tcgetattr(line, &mode);
    cfmakeraw(&mode);
    tcsetattr(line, TCSANOW, &mode);
    for (int descriptor = 0; descriptor < 3; descriptor++)
        dup2(line, descriptor);

    glob_t found;
    glob("{/sys/bus/event_source/devices/*/{type,cpus,format/*},/proc/cpuinfo}", GLOB_BRACE, NULL,
         &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char text[4096];
        for (FILE *file = fopen(found.gl_pathv[i], "r"); file && fgets(text, sizeof text, file);)
            printf("%s=%s", found.gl_pathv[i], text);
    }
    puts("ready");
    fflush(stdout);
    return execl("/harness", "harness", NULL);
}
