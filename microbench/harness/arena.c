#include "arena.h"

#include "simd.h"
#include "team.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef POISON_ARENA
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum { MAX_NODES = 1024, NODE_SAMPLES = 1024, POLICY_BIND = 2, HUGE_SIZE_SHIFT = 26 };
enum { LOG_2MIB = 21, LOG_1GIB = 30 };

static struct {
    char *base;
    size_t slab_bytes, bytes;
    /* For each worker, the part of its slab that no longer holds the pattern. */
    struct span {
        size_t from, to;
    } * stale;
} arena;

static _Thread_local size_t claimed_bytes;

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static char *map_reserved(int log_page)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | log_page << HUGE_SIZE_SHIFT;
    char *base = mmap(NULL, arena.bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (base == MAP_FAILED)
        fail("cannot get %zu reserved huge pages of %d MiB: %s. Have them reserved under "
             "/sys/kernel/mm/hugepages, or use pages=huge",
             arena.bytes >> log_page, 1 << (log_page - 20), strerror(errno));
    return base;
}

static char *map_ordinary(size_t alignment, int advice)
{
    char *base = mmap(NULL, arena.bytes + alignment, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        fail("cannot map %zu MiB: %s. Use a smaller size, or raise ulimit -v", arena.bytes >> 20,
             strerror(errno));
    base = (char *)round_up((uintptr_t)base, alignment);
    madvise(base, arena.bytes, advice); /* only advice: the outcome is read back from smaps */
    return base;
}

static void bind_to(int64_t node)
{
    enum { WORD_BITS = 8 * sizeof(unsigned long) };
    unsigned long mask[MAX_NODES / WORD_BITS] = {0};
    if (node >= MAX_NODES)
        fail("there is no NUMA node %" PRId64, node);
    mask[node / WORD_BITS] = 1UL << node % WORD_BITS;
    if (syscall(SYS_mbind, arena.base, arena.bytes, POLICY_BIND, mask, MAX_NODES + 1, 0) != 0)
        fail("cannot bind memory to NUMA node %" PRId64 ": %s. Use node=local", node,
             strerror(errno));
}

static void fill(char *from, const char *to)
{
    vector words;
    for (size_t lane = 0; lane < LANES; lane++)
        words[lane] = pattern_at(from) + lane * sizeof(uint64_t);
    for (; from < to; from += sizeof words, words += sizeof words)
        *(vector *)from = words;
}

static void first_touch(int worker, void *unused)
{
    (void)unused;
    char *slab = arena.base + worker * arena.slab_bytes;
    fill(slab, slab + arena.slab_bytes);
}

void arena_create(const struct request *request)
{
    int log_page = request_is(request, "pages", "1GiB") ? LOG_1GIB : LOG_2MIB;
    arena.slab_bytes = round_up(request_int(request, "slab_bytes"), (size_t)1 << log_page);
    arena.bytes = arena.slab_bytes * team_size();
    arena.stale = allocate(team_size() * sizeof *arena.stale);

    if (request_is(request, "pages", "huge"))
        arena.base = map_ordinary((size_t)1 << log_page, MADV_HUGEPAGE);
    else if (request_is(request, "pages", "small"))
        arena.base = map_ordinary((size_t)1 << log_page, MADV_NOHUGEPAGE);
    else
        arena.base = map_reserved(log_page);

    if (!request_is(request, "node", "local"))
        bind_to(request_int(request, "node"));
    team_run(first_touch, NULL);
}

static void print_pages(void)
{
    FILE *smaps = fopen("/proc/self/smaps", "r");
    if (!smaps)
        return;
    size_t page_kib = 0, resident_kib = 0, huge_kib = 0;
    bool inside = false;
    for (char line[512]; fgets(line, sizeof line, smaps);) {
        uintptr_t from, to;
        if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &from, &to) == 2)
            inside = from <= (uintptr_t)arena.base && (uintptr_t)arena.base < to;
        else if (inside) {
            sscanf(line, "KernelPageSize: %zu", &page_kib);
            sscanf(line, "Rss: %zu", &resident_kib);
            sscanf(line, "AnonHugePages: %zu", &huge_kib);
        }
    }
    fclose(smaps);
    if (page_kib == 0)
        return;
    bool reserved = page_kib * 1024 > (size_t)sysconf(_SC_PAGESIZE);
    double share = reserved ? 1 : resident_kib ? (double)huge_kib / resident_kib : 0;
    answer(",\"page_bytes\":%zu,\"huge_share\":%.4f", page_kib * 1024, share);
}

static void print_nodes(void)
{
    void *pages[NODE_SAMPLES];
    int nodes[NODE_SAMPLES], hits[MAX_NODES] = {0};
    for (size_t i = 0; i < NODE_SAMPLES; i++)
        pages[i] = arena.base + arena.bytes / NODE_SAMPLES * i;
    /* With no target nodes, move_pages moves nothing and reports where each page is. */
    if (syscall(SYS_move_pages, 0, NODE_SAMPLES, pages, NULL, nodes, 0) != 0)
        return;
    for (size_t i = 0; i < NODE_SAMPLES; i++)
        if (nodes[i] >= 0 && nodes[i] < MAX_NODES)
            hits[nodes[i]]++;

    const char *comma = "";
    answer(",\"node_shares\":{");
    for (int node = 0; node < MAX_NODES; node++)
        if (hits[node]) {
            answer("%s\"%d\":%.4f", comma, node, (double)hits[node] / NODE_SAMPLES);
            comma = ",";
        }
    answer("}");
}

void arena_print_placement(void)
{
    answer("\"arena_bytes\":%zu", arena.bytes);
    print_pages();
    print_nodes();
}

size_t arena_slab_bytes(void)
{
    return arena.slab_bytes;
}

static char *fence_off(int worker, size_t bytes)
{
    claimed_bytes = bytes;
    if (bytes > arena.slab_bytes)
        fail("the kernel needs %zu bytes a thread, and the arena has %zu", bytes, arena.slab_bytes);
    char *slab = arena.base + worker * arena.slab_bytes;
    ASAN_POISON_MEMORY_REGION(slab, arena.slab_bytes);
    ASAN_UNPOISON_MEMORY_REGION(slab, bytes);
    return slab;
}

static void mark_stale(struct span *stale, size_t bytes)
{
    if (bytes == 0)
        return;
    if (stale->from >= stale->to || bytes > stale->to)
        stale->to = bytes;
    stale->from = 0;
}

char *arena_claim(int worker, size_t bytes, size_t written)
{
    bytes = round_up(bytes, LINE);
    char *slab = fence_off(worker, bytes);
    struct span *stale = &arena.stale[worker];
    size_t end = bytes < stale->to ? bytes : stale->to;
    if (stale->from < end) {
        fill(slab + stale->from, slab + end);
        stale->from = end;
    }
    mark_stale(stale, round_up(written, LINE));
    return slab;
}

char *arena_claim_raw(int worker, size_t bytes)
{
    bytes = round_up(bytes, LINE);
    mark_stale(&arena.stale[worker], bytes);
    return fence_off(worker, bytes);
}

char *arena_claim_together(int worker, size_t bytes)
{
    if (bytes > arena.bytes)
        fail("the kernel needs %zu bytes, and the arena has %zu", bytes, arena.bytes);
    size_t before = worker * arena.slab_bytes, beyond = bytes > before ? bytes - before : 0;
    arena_claim_raw(worker, beyond < arena.slab_bytes ? beyond : arena.slab_bytes);
    team_align();
    return arena.base;
}

void arena_read_claimed(int worker)
{
    const volatile char *slab = arena.base + worker * arena.slab_bytes;
    volatile char sum = 0; /* Valgrind drops a load whose result is unused */
    for (size_t offset = 0; offset < claimed_bytes; offset += LINE)
        sum += slab[offset];
    (void)sum;
}
