#include "mixture.h"

#include "pacing.h"

enum { WIDTH = 4, L1_STEP = 16, WORK_STEP = 32, BRANCH_STEP = 4 };
enum { CODE_PAGE = 4096, CODE_STEP = CODE_PAGE / LINE, NEAR_PAGES = 32, L1_BYTES = WIDTH * LINE };

#define MULTIPLIER UINT64_C(6364136223846793005)

#ifdef __x86_64__
#define CODE_LINE "inc %rdi\n jmp 1f\n .balign 64\n1:\n"
#define LAST_CODE_LINE "lea 1(%rdi), %rax\n ret\n"
#define INCREMENTS "inc %0\n inc %1\n inc %2\n inc %3\n"
#define MULTIPLY "imul %1, %0\n"
#define SKIP_IF_NEGATIVE "test %1, %1\n js 1f\n nop\n1:"
#else
#define CODE_LINE "add x0, x0, 1\n b 1f\n .balign 64\n1:\n"
#define LAST_CODE_LINE "add x0, x0, 1\n ret\n"
#define INCREMENTS "add %0, %0, 1\n add %1, %1, 1\n add %2, %2, 1\n add %3, %3, 1\n"
#define MULTIPLY "mul %0, %0, %1\n"
#define SKIP_IF_NEGATIVE "tbnz %1, 63, 1f\n nop\n1:"
#endif

/*
 * 800 generated functions of one page each: the near loop, then 3 MiB for the far one. A function
 * runs two instructions in each of its lines, and returns its argument plus their number.
 */
extern const char code_pages[] __attribute__((visibility("hidden")));
/* clang-format off */
__asm__(".pushsection .text\n .balign 4096\n .globl code_pages\n .hidden code_pages\n code_pages:\n"
        ".rept 800\n .rept 63\n" CODE_LINE ".endr\n" LAST_CODE_LINE ".balign 64\n .endr\n"
        ".popsection");
/* clang-format on */

INLINE uint64_t load(const char *address)
{
    return *(const volatile uint64_t *)address;
}

enum access { READ, WRITE, STREAM };

/* A write copies a line's first word to its second, so reads of the first still find the pattern.
 */
INLINE uint64_t touch_line(char *line, enum access access)
{
    if (access == READ)
        return load(line);
    if (access == WRITE) {
        ((volatile uint64_t *)line)[1] = pattern_at(line);
        return 0;
    }
    cache_line value;
    for (int i = 0; i < LINE_VECTORS; i++)
        value.part[i] = (vector){0} + pattern_at(line);
    stream_line((cache_line *)line, value);
    return 0;
}

INLINE void walk(struct mixture *mix, struct ring *ring, uint64_t steps, enum access access)
{
    const size_t lane = ring->lane_bytes, stride = ring->stride;
    uint64_t sum = 0;
    while (steps) {
        uint64_t room = (lane - ring->offset) / stride, count = steps < room ? steps : room;
        char *first = ring->base + ring->offset, *end = first + count * stride;
        for (char *at = first; at < end; at += stride)
            sum += touch_line(at, access) + touch_line(at + lane, access) +
                   touch_line(at + 2 * lane, access) + touch_line(at + 3 * lane, access);
        if (access == READ)
            mix->expected_sum += WIDTH * pattern_sum(first, stride, count) + 6 * lane * count;
        else
            mix->last_written = end - stride;
        ring->offset = count == room ? 0 : ring->offset + count * stride;
        steps -= count;
    }
    mix->sum += sum;
}

INLINE void read_l1(struct mixture *mix, uint64_t steps)
{
    const char *line = mix->l1.base;
    uint64_t even = 0, odd = 0;
    mix->expected_sum += steps * L1_STEP / 8 * pattern_sum(line, 8, 8);
    for (; steps; steps--) {
        UNROLL
        for (int word = 0; word < L1_STEP; word += 2) {
            even += load(line + word % 8 * 8);
            odd += load(line + word % 8 * 8 + 8);
        }
    }
    mix->sum += even + odd;
}

/* The next line is chosen by the last one's contents. `assume` takes those from the pattern. */
INLINE void follow(const struct mixture *mix, uint64_t *chains, uint64_t steps, bool assume)
{
    const uint64_t lines = WIDTH * mix->dram.lane_bytes / LINE;
    for (int count = mix->knobs.chains; steps; steps--)
        for (int i = 0; i < count; i++) {
            const char *line = mix->dram.base + below(chains[i], lines) * LINE;
            uint64_t loaded = assume ? pattern_at(line) : load(line);
            chains[i] = (chains[i] + loaded - pattern_at(line) + 1) * MULTIPLIER;
        }
}

INLINE void compute(struct mixture *mix, uint64_t parallel, uint64_t serial, uint64_t branches)
{
    uint64_t a = 0, b = 0, c = 0, d = 0, noise = mix->noise, product = 1;
    for (; parallel; parallel--)
        __asm__ volatile(".rept 8\n" INCREMENTS ".endr" : "+r"(a), "+r"(b), "+r"(c), "+r"(d)::"cc");
    for (; serial; serial--, a += WORK_STEP * product)
        __asm__ volatile(".rept 32\n" MULTIPLY ".endr" : "+&r"(product) : "r"(UINT64_C(1)) : "cc");
    for (; branches; branches--, a += BRANCH_STEP) {
        UNROLL
        for (int i = 0; i < BRANCH_STEP; i++)
            __asm__ volatile(SKIP_IF_NEGATIVE : "+r"(b) : "r"(noise *= MULTIPLIER) : "cc");
    }
    mix->tally += a + b + c + d;
    mix->noise = noise;
}

static uint64_t far_pages(const struct mixture *mix)
{
    return mix->knobs.code_size / CODE_PAGE;
}

__attribute__((no_sanitize("undefined"))) static uint64_t
run_code(uint64_t first_page, uint64_t pages, uint64_t from, uint64_t steps)
{
    uint64_t lines = 0;
    for (uint64_t step = from; step < from + steps; step++) {
        uintptr_t page = (uintptr_t)code_pages + (first_page + step % pages) * CODE_PAGE;
        lines = ((uint64_t(*)(uint64_t))page)(lines);
    }
    return lines;
}

/* Rates are fractional, so a round takes the whole steps that have come due. */
INLINE uint64_t due(struct mixture *mix, enum behaviour behaviour, uint64_t rounds)
{
    uint64_t before = mix->steps_done[behaviour];
    mix->steps_done[behaviour] = (int64_t)((int64_t)rounds * mix->steps_a_round[behaviour]);
    return mix->steps_done[behaviour] - before;
}

/*
 * Reads and writes share one cursor. Each new line then evicts the one a cache's length behind it,
 * so write-backs keep the proportion of the writes even over a short run.
 */
static void use_dram(struct mixture *mix, uint64_t rounds)
{
    mix->memory_rounds += rounds;
    walk(mix, &mix->dram, due(mix, DRAM_READS, mix->memory_rounds), READ);
    walk(mix, &mix->dram, due(mix, DRAM_WRITES, mix->memory_rounds), WRITE);
    walk(mix, &mix->dram, due(mix, DRAM_STREAMED, mix->memory_rounds), STREAM);
    follow(mix, mix->chains, due(mix, DEPENDENT_READS, mix->memory_rounds), false);
}

static void run_round(void *state)
{
    struct mixture *mix = state;
    uint64_t n = ++mix->rounds;
    uint64_t near = mix->steps_done[NEAR_CODE], far = mix->steps_done[FAR_CODE];
    use_dram(mix, 1);
    mix->tally += run_code(0, NEAR_PAGES, near, due(mix, NEAR_CODE, n));
    walk(mix, &mix->l2, due(mix, L2_READS, n), READ);
    compute(mix, due(mix, PARALLEL_WORK, n), due(mix, SERIAL_WORK, n), due(mix, BRANCHES, n));
    walk(mix, &mix->llc, due(mix, LLC_READS, n), READ);
    mix->tally += run_code(NEAR_PAGES, far_pages(mix), far, due(mix, FAR_CODE, n));
    walk(mix, &mix->pages, due(mix, PAGE_READS, n), READ);
    read_l1(mix, due(mix, L1_READS, n));
}

void mixture_run(struct mixture *mix, uint64_t rounds)
{
    if (mix->knobs.duty < 1 || mix->knobs.pace_ns > 0)
        mix->slept_ns +=
            run_paced(run_round, mix, rounds, mix->knobs.duty, ROUND_ACCESSES * mix->knobs.pace_ns);
    else
        for (; rounds; rounds--)
            run_round(mix);
}

static void lap(struct mixture *mix, struct ring *ring)
{
    walk(mix, ring, ring->lane_bytes / ring->stride, READ);
}

void mixture_warm(struct mixture *mix, uint64_t rounds)
{
    double lines = ROUND_ACCESSES * mix->knobs.dram_share;
    uint64_t stride = lines > 0 ? 1 + 64 / (lines + 1e-6) : rounds;
    for (uint64_t done = 0; done < rounds; done += stride)
        use_dram(mix, stride < rounds - done ? stride : rounds - done);
    lap(mix, &mix->pages);
    lap(mix, &mix->llc);
    if (mix->knobs.far_code > 0)
        run_code(NEAR_PAGES, far_pages(mix), mix->steps_done[FAR_CODE], far_pages(mix));
    lap(mix, &mix->l2);
    if (mix->knobs.code > 0)
        run_code(0, NEAR_PAGES, mix->steps_done[NEAR_CODE], NEAR_PAGES);
}

size_t mixture_bytes(const struct mixture_knobs *knobs)
{
    return L1_BYTES + knobs->size + (knobs->l2_share > 0) * knobs->l2_size +
           (knobs->llc_share > 0) * knobs->llc_size + (knobs->page_share > 0) * knobs->page_span;
}

static struct ring carve(char **memory, size_t bytes, size_t stride)
{
    struct ring ring = {*memory, bytes / WIDTH / stride * stride, stride, 0};
    *memory += WIDTH * ring.lane_bytes;
    return ring;
}

static int step_size(const struct mixture *mix, enum behaviour behaviour)
{
    static const int sizes[BEHAVIOURS] = {
        [L1_READS] = L1_STEP,     [PARALLEL_WORK] = WORK_STEP, [SERIAL_WORK] = WORK_STEP,
        [BRANCHES] = BRANCH_STEP, [NEAR_CODE] = CODE_STEP,     [FAR_CODE] = CODE_STEP,
    };
    return behaviour == DEPENDENT_READS ? mix->knobs.chains
           : sizes[behaviour]           ? sizes[behaviour]
                                        : WIDTH;
}

void mixture_start(struct mixture *mix, const struct mixture_knobs *knobs, char *memory,
                   uint64_t seed)
{
    const struct mixture_knobs k = *knobs;
    *mix = (struct mixture){.knobs = k, .noise = hash(seed) | 1};
    /* A quarter of a page off, so that the lanes do not all reach a new page at once. */
    mix->dram = carve(&memory, ((size_t)k.size / (WIDTH * 4096) - 1) * (WIDTH * 4096) + 4096, LINE);
    mix->l1 = carve(&memory, L1_BYTES, LINE);
    mix->l2 = carve(&memory, (k.l2_share > 0) * k.l2_size, LINE);
    mix->llc = carve(&memory, (k.llc_share > 0) * k.llc_size, LINE);
    /* One line more than a page, or every line would fall in the same cache set. */
    mix->pages = carve(&memory, (k.page_share > 0) * k.page_span, 4096 + LINE);
    mix->dram.offset = below(hash(seed + 1), mix->dram.lane_bytes / LINE) * LINE;
    for (int i = 0; i < MAX_CHAINS; i++)
        mix->chains[i] = mix->first_chains[i] = hash(seed + 2 + i);

    double rest = 1 - k.dram_share - k.llc_share - k.l2_share - k.page_share;
    double reads = k.dram_share * (1 - k.write_share), writes = k.dram_share * k.write_share;
    const double each_access[BEHAVIOURS] = {
        [L1_READS] = rest > 0 ? rest : 0,
        [L2_READS] = k.l2_share,
        [LLC_READS] = k.llc_share,
        [PAGE_READS] = k.page_share,
        [DRAM_READS] = reads * (1 - k.dependent_share),
        [DEPENDENT_READS] = reads * k.dependent_share,
        [DRAM_WRITES] = writes * (1 - k.nontemporal_share),
        [DRAM_STREAMED] = writes * k.nontemporal_share,
        [PARALLEL_WORK] = k.work * (1 - k.depth),
        [SERIAL_WORK] = k.work * k.depth,
        [BRANCHES] = k.branches,
        [NEAR_CODE] = k.code,
        [FAR_CODE] = k.far_code,
    };
    for (int which = 0; which < BEHAVIOURS; which++)
        mix->steps_a_round[which] = ROUND_ACCESSES * each_access[which] / step_size(mix, which);
}

double mixture_accesses(const struct mixture *mix, enum behaviour behaviour)
{
    return mix->steps_a_round[behaviour] * step_size(mix, behaviour);
}

bool mixture_is_right(const struct mixture *mix)
{
    uint64_t tally = 0, chains[MAX_CHAINS];
    for (int which = PARALLEL_WORK; which < BEHAVIOURS; which++)
        tally += mix->steps_done[which] * step_size(mix, which);
    bool right = mix->sum == mix->expected_sum && mix->tally == tally;

    for (int i = 0; i < MAX_CHAINS; i++)
        chains[i] = mix->first_chains[i];
    follow(mix, chains, mix->steps_done[DEPENDENT_READS], true);
    for (int i = 0; i < MAX_CHAINS; i++)
        right &= chains[i] == mix->chains[i];
    for (int lane = 0; mix->last_written && lane < WIDTH; lane++) {
        const char *line = mix->last_written + lane * mix->dram.lane_bytes;
        right &= load(line + 8) == pattern_at(line);
    }
    return right;
}
