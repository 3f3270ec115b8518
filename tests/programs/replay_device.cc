// A GPU of any geometry, in place of runtime.cu. It runs the real kernels for their addresses, in
// the order of a GPU's waves of blocks, through an LRU model of the last cache. After each timed
// launch it prints the hits and the accesses. It holds no data, so its checksums mean nothing.
//
// Only thread 0 of each block runs, and stands for the lines that the block's threads touch together.
#include "device.h"

#include <cstdio>
#include <cstdlib>
#include <list>
#include <unordered_map>
#include <vector>

struct uint4 {
    unsigned x, y, z, w;
};

static std::vector<u64> touched;
static struct arguments ring;
static unsigned word_at(u64 word, unsigned contents, struct arguments given);

struct Arena {
    uint4 &operator[](u64 element) const
    {
        static uint4 value;
        touched.push_back(element);
        value.x = ring.count ? word_at(4 * element, RING, ring) : 0;
        return value;
    }
};

static u64 block, block_size, blocks;
#define KERNEL(name) static void name(Arena arena, unsigned *sums, struct arguments given)
#define ARENA Arena
#define SUMS_OUT unsigned *
#define SHARED static
#define DEVICE static
#define THREAD 0
#define BLOCK block
#define BLOCK_SIZE block_size
#define BLOCKS blocks
#define WAIT_FOR_BLOCK()
#define ADD_ATOMICALLY(to, value) (*(to) += (value))
#define HIGH_PRODUCT(a, b) (u64)((unsigned __int128)(a) * (b) >> 64)
#define AS_FLOAT (float)
#define AS_WORD (unsigned)
#include "kernels.h"

static u64 setting(const char *name) { return atoll(getenv(name)); }

// Of 128-byte lines. An entry is the first of `lines` of them, which came in together.
static std::list<std::pair<u64, u64>> recent;
static std::unordered_map<u64, decltype(recent)::iterator> places;
static u64 lines_held;

static bool hits(u64 line, u64 lines, u64 capacity)
{
    auto found = places.find(line);
    bool was_held = found != places.end();
    if (was_held)
        lines_held -= found->second->second, recent.erase(found->second);
    recent.push_front({line, lines});
    places[line] = recent.begin();
    for (lines_held += lines; lines_held > capacity; recent.pop_back())
        lines_held -= recent.back().second, places.erase(recent.back().first);
    return was_held;
}

enum { BLOCK_LINES = 256 / LINE_ELEMENTS, THREADS_A_UNIT = 2048 };
static unsigned sums[SUMS];

void device_launch(const struct launch *it)
{
    if (it->kernel == KERNEL_fill)
        ring = it->given.option == RING ? it->given : arguments{};
    blocks = it->blocks, block_size = it->block_size;
    bool is_chase = block_size == 1;
    u64 step = it->kernel == KERNEL_perfprint_gather ? it->given.step : 1;
    u64 lines = (block_size * (step < 8 ? step : 8) + 7) / 8, capacity = setting("CACHE") / 128;
    u64 wave = setting("UNITS") * THREADS_A_UNIT / block_size, found = 0, accesses = 0;
    for (u64 first = 0; first < blocks; first += wave) {
        std::vector<std::vector<u64>> resident;
        for (block = first; block < first + wave && block < blocks; block++) {
            switch (it->kernel) {
#define AS_CASE(name) case KERNEL_##name: name({}, sums, it->given); break;
                DEVICE_KERNELS(AS_CASE)
            default: abort();
            }
            resident.push_back(std::move(touched)), touched.clear();
        }
        for (u64 turn = 0; turn < resident[0].size(); turn++)
            for (auto &each : resident)
                if (turn < each.size()) {
                    u64 line = each[turn] / LINE_ELEMENTS;
                    auto chunk = places.find(line - line % BLOCK_LINES);
                    bool is_from_fill = is_chase && chunk != places.end() && chunk->second->second > 1;
                    found += is_from_fill || hits(line, lines, capacity), accesses++;
                }
    }
    if (it->kernel >= KERNEL_perfprint_gather)
        fprintf(stderr, "%lu %lu\n", found, accesses);
}

struct device device_open(int)
{
    struct device device = {};
    device.units = setting("UNITS"), device.largest_block = 256;
    return device;
}

void device_clear_sums(void) { sums[0] = 0; }
void device_allocate(uint64_t) {}
void device_copy(uint64_t, uint64_t, uint64_t) {}
void device_read(void *, uint64_t, uint64_t) {}
void device_read_sums(unsigned *) {}
unsigned *device_host_buffer(uint64_t) { abort(); }
void device_transfer(enum route, uint64_t) {}
void device_plan_product(const char *, uint64_t, uint64_t) {}
void device_multiply(void) {}
void device_start_timer(void) {}
int64_t device_elapsed_ns(void) { return 1; }
