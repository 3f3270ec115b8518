/* Memory whose physical pages, and loops whose loads, a simulator can get wrong: memory MODE [N] */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 64, PAGE = 4096, MIB = 1 << 20, BYTES = 16 * MIB, LAPS = 4 };

static char *aligned(int advice, int flags)
{
    flags |= MAP_PRIVATE | MAP_ANONYMOUS;
    char *start = mmap(NULL, BYTES + 2 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0);
    char *memory = start + -(uintptr_t)start % (2 * MIB);
    madvise(memory, BYTES, advice);
    return memory;
}

static void write_every(volatile char *memory, size_t step)
{
    for (size_t place = 0; place < BYTES; place += step)
        memory[place] = 0;
}

/* No value is used, and each load's register is overwritten at once. */
static void scan(const char *memory)
{
    for (int lap = 0; lap < LAPS; lap++)
        for (const char *line = memory; line < memory + BYTES; line += LINE) {
#ifdef __x86_64__
            __asm__ volatile("movzbl %0, %%eax; xorl %%eax, %%eax" : : "m"(*line) : "eax", "cc");
#else
            (void)*(const volatile char *)line;
#endif
        }
}

static void print_huge_kib(void)
{
    FILE *totals = fopen("/proc/self/smaps_rollup", "r"), *out = fopen("huge_kib", "w");
    long kib;
    for (char line[128]; fgets(line, sizeof line, totals);)
        if (sscanf(line, "AnonHugePages: %ld", &kib) == 1)
            fprintf(out, "%ld", kib);
    fclose(out);
}

static void unprotect(int signal, siginfo_t *fault, void *context)
{
    (void)signal, (void)context;
    mprotect((void *)((uintptr_t)fault->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE);
}

/* Each store faults once and is tried again, as at a JVM's safepoint or a collector's barrier. */
static int resume_after_faults(volatile uint64_t *memory)
{
    enum { PAGES = 200, WORDS = PAGE / sizeof *memory };
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, 0);
    mprotect((void *)memory, PAGES * PAGE, PROT_NONE);
    uint64_t state = 1, again = 1;
    for (size_t page = 0; page < PAGES; page++) {
        memory[page * WORDS] = state = state * 3 + page;
        memory[page * WORDS + 1] = state = state * 5 + 1;
    }
    for (size_t page = 0; page < PAGES; page++)
        if (memory[page * WORDS] != (again = again * 3 + page) ||
            memory[page * WORDS + 1] != (again = again * 5 + 1))
            return 1;
    return 0;
}

/* String instructions at every alignment and overlap, against plain loops. */
static int check_strings(void)
{
#ifdef __x86_64__
    static volatile unsigned char fast[1024], slow[1024];
    for (unsigned round = 0; round < 3000; round++) {
        for (unsigned i = 0; i < sizeof fast; i++)
            fast[i] = slow[i] = i * 7 + round;
        const size_t from = rand() % 300, to = rand() % 300, bytes = rand() % 700;
        volatile unsigned char *source = fast + from, *target = fast + to;
        size_t left = bytes;
        if (round % 2)
            __asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(left) : : "memory");
        else
            __asm__ volatile("rep stosb" : "+D"(target), "+c"(left) : "a"(round) : "memory");
        for (size_t i = 0; i < bytes; i++)
            slow[to + i] = round % 2 ? slow[from + i] : round;
        if (left || target != fast + to + bytes || source != fast + from + round % 2 * bytes ||
            memcmp((void *)fast, (void *)slow, sizeof fast))
            return 1;
    }
#endif
    return 0;
}

int main(int count, char **words)
{
#define IS(name) (strcmp(words[1], name) == 0)
    const long number = count > 2 ? atol(words[2]) : 0;
    const int is_huge = strncmp(words[1], "huge", 4) == 0;
    char *memory =
        aligned(is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE, IS("populated") ? MAP_POPULATE : 0);
    if (IS("resume"))
        return resume_after_faults((uint64_t *)memory);
    if (IS("strings"))
        return check_strings();
    if (IS("fill") || IS("copy")) {
        for (long round = 0; round < number; round++) {
            IS("fill") ? memset(memory, 1, BYTES) : memcpy(memory, memory + 4 * MIB, 3 * MIB);
            __asm__ volatile("" : : : "memory");
        }
        return 0;
    }
    if (IS("read-then-loaded"))
        scan(memory);
    if (IS("written") || IS("discarded") || IS("moved") || IS("inherited"))
        write_every(memory, PAGE);
    if (IS("huge"))
        write_every(memory, number);
    if ((IS("loaded") || IS("read-then-loaded")) &&
        read(open("/dev/zero", O_RDONLY), memory, BYTES) != BYTES)
        return 1;
    if (IS("discarded"))
        madvise(memory, BYTES, MADV_DONTNEED);
    if (IS("moved"))
        memory = mremap(memory, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, aligned(0, 0));
    if (IS("inherited") && fork())
        return wait(NULL) < 0;
    scan(memory);
    if (is_huge)
        print_huge_kib();
    return 0;
}
