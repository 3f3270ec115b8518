/*
 * Loops whose instructions, cycles, mispredictions and code lines are known from their text, for
 * checking counters against and for timing a core. They are in assembly so that no compiler has a
 * say.
 */
#include "kernel.h"

#include <sys/mman.h>
#include <unistd.h>

#define ADDS 98
#define MULTIPLICATIONS 97
#define WIDE_ROUNDS 10
#define WIDE_CHAINS 10
#define CODE_LINES 8192
#define TEXT(number) #number
#define REPEAT(count) ".rept " TEXT(count) "\n"
/* Line n jumps to line 5n + 1, which visits every line once in an order that is not a stride. */
#define NEXT_LINE(lines) "((5 * .Lline + 1) % " TEXT(lines) ")"

#ifdef __x86_64__
#define ADD "add %2, %0\n"
#define ADD_TO(n) "add %[one], %" #n "\n"
#define MULTIPLY "imul %2, %0\n"
#define COUNT_DOWN "dec %1\n jnz 1b"
#define SKIP_IF_NEGATIVE "test %1, %1\n js 1f\n inc %0\n1:"
#define JUMP "jmp "
#define ENTER "lea 1(%rdi), %rax\n"
#else
#define ADD "add %0, %0, %2\n"
#define ADD_TO(n) "add %" #n ", %" #n ", %[one]\n"
#define MULTIPLY "mul %0, %0, %2\n"
#define COUNT_DOWN "subs %1, %1, 1\n b.ne 1b"
#define SKIP_IF_NEGATIVE "tbnz %1, 63, 1f\n add %0, %0, 1\n1:"
#define JUMP "b "
#define ENTER "add x0, x0, 1\n"
#endif

/* Returns its argument plus one, after running one jump in each of CODE_LINES lines. */
uint64_t walk_code(uint64_t);
/* clang-format off */
__asm__(".pushsection .text\n .balign 4096\n .globl walk_code\n .hidden walk_code\n"
        "walk_code:\n.Lcode:\n" ENTER ".set .Lline, 0\n"
        REPEAT(CODE_LINES)
        ".if " NEXT_LINE(CODE_LINES) "\n" JUMP ".Lcode + 64 * " NEXT_LINE(CODE_LINES) "\n"
        ".else\n ret\n.endif\n"
        ".balign 64\n .set .Lline, .Lline + 1\n"
        ".endr\n .popsection");
/* clang-format on */

enum loop { INSTRUCTIONS, MULTIPLIES, WIDE, BRANCHES, PREDICTABLE, CODE };
static const char *const LOOP_NAMES[] = {"instructions", "multiplies",  "wide",
                                         "branches",     "predictable", "code"};

struct calibrate {
    enum loop what;
    uint64_t count, key;
    uint64_t branch_mask; /* without the sign bit, the branch always goes one way */
};

static struct work prepare(void *state, const struct task *task)
{
    struct calibrate *calibrate = state;
    calibrate->what = INSTRUCTIONS;
    while (calibrate->what < CODE && !request_is(task->knobs, "what", LOOP_NAMES[calibrate->what]))
        calibrate->what++;
    calibrate->branch_mask = calibrate->what == BRANCHES ? UINT64_MAX : INT64_MAX;
    if (calibrate->what == CODE) {
        /* Unmapped pages must be walked again, however many entries the instruction TLB has. */
        uintptr_t page = sysconf(_SC_PAGESIZE), first = (uintptr_t)walk_code / page * page + page;
        madvise((void *)first, CODE_LINES * LINE / 2, MADV_DONTNEED);
    }
    return (struct work){.pass = 1};
}

/* Ten chains of additions, which is more than any core can run side by side. */
static uint64_t add_in_parallel(uint64_t iterations)
{
    uint64_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0, i = 0, j = 0;
    /* clang-format off */
    __asm__ volatile("1:" REPEAT(WIDE_ROUNDS)
                     ADD_TO(0) ADD_TO(2) ADD_TO(3) ADD_TO(4) ADD_TO(5) ADD_TO(6)
                     ADD_TO(7) ADD_TO(8) ADD_TO(9) ADD_TO(10)
                     ".endr\n" COUNT_DOWN
                     : "+&r"(a), "+&r"(iterations), "+&r"(b), "+&r"(c), "+&r"(d), "+&r"(e), "+&r"(f),
                       "+&r"(g), "+&r"(h), "+&r"(i), "+&r"(j)
                     : [one] "r"(UINT64_C(1))
                     : "cc");
    /* clang-format on */
    return a + b + c + d + e + f + g + h + i + j;
}

static void run(void *state, uint64_t iterations)
{
    struct calibrate *calibrate = state;
    uint64_t count = calibrate->count, key = calibrate->key;
    if (calibrate->what == INSTRUCTIONS)
        __asm__ volatile("1:" REPEAT(ADDS) ADD ".endr\n" COUNT_DOWN
                         : "+&r"(count), "+&r"(iterations)
                         : "r"(key + 1)
                         : "cc");
    else if (calibrate->what == MULTIPLIES) /* by one, which takes as long as by any number */
        __asm__ volatile("1:" ADD REPEAT(MULTIPLICATIONS) MULTIPLY ".endr\n" COUNT_DOWN
                         : "+&r"(count), "+&r"(iterations)
                         : "r"(key + 1)
                         : "cc");
    else if (calibrate->what == WIDE)
        count += add_in_parallel(iterations);
    else if (calibrate->what != CODE)
        for (const uint64_t mask = calibrate->branch_mask; iterations; iterations--)
            __asm__ volatile(SKIP_IF_NEGATIVE : "+r"(count) : "r"(hash(++key) & mask) : "cc");
    else
        for (; iterations; iterations--)
            count = walk_code(count);
    calibrate->count = count;
    calibrate->key = key;
}

static bool verify(const void *state, uint64_t iterations)
{
    const struct calibrate *calibrate = state;
    if (calibrate->what == INSTRUCTIONS)
        return calibrate->count == iterations * ADDS;
    if (calibrate->what == WIDE)
        return calibrate->count == iterations * WIDE_ROUNDS * WIDE_CHAINS;
    if (calibrate->what != BRANCHES)
        return calibrate->count == iterations;
    uint64_t expected = 0;
    for (uint64_t key = 1; key <= iterations; key++)
        expected += !(hash(key) >> 63);
    return calibrate->count == expected;
}

PERFPRINT_KERNEL(struct calibrate, .prepare = prepare, .run = run, .verify = verify);
