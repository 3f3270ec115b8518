/*
 * The device code, once for CUDA, HIP and OpenCL. Accesses are of 16 bytes, with four in flight a
 * thread. Only the kernels named perfprint_* are timed or counted.
 */
#define QUOTIENT(x, by) HIGH_PRODUCT((u64)(x) + 1, (by).reciprocal)

/*
 * A tile is IN_FLIGHT elements for each thread of a block. The blocks take the tiles of all passes
 * in turn, so every block has work even where one pass has few tiles.
 */
#define FOR_EACH_TILE(i)                                                                           \
    for (u64 turn = BLOCK, pass, i;                                                                \
         pass = QUOTIENT(turn, given.tiles),                                                       \
             i = (turn - pass * given.tiles.n) * IN_FLIGHT * BLOCK_SIZE + THREAD,                  \
             pass < given.passes;                                                                  \
         turn += BLOCKS)
#define FOR_EACH_IN_FLIGHT(k, at, i)                                                               \
    _Pragma("unroll") for (u64 k = 0, at = i; k < IN_FLIGHT;                                       \
                           k++, at += BLOCK_SIZE) if (at < given.count)
#define SUM_OF(element) ((element).x + (element).y + (element).z + (element).w)

DEVICE unsigned word_at(u64 word, unsigned contents, struct arguments given)
{
    u64 node_size = given.step & 0xffff, leap = given.step >> 16;
    if (contents == RING) /* each node holds the number of the next */
        return (word / 4 / node_size + leap) % (given.count / node_size);
    if (contents == RANDOM_SIGNS)
        return (given.ones | (SCRAMBLED(word / 2) & given.signs)) >> word % 2 * 32;
    if (contents == SMALL_FLOATS || contents == TRIAD_RESULT)
        return AS_WORD((float)(word % 1024 * (contents == TRIAD_RESULT ? 4 : 1)));
    return contents == COUNTING ? word : ~word;
}

DEVICE uint4 element_at(u64 i, unsigned contents, struct arguments given)
{
    uint4 value;
    value.x = word_at(4 * i, contents, given);
    value.y = word_at(4 * i + 1, contents, given);
    value.z = word_at(4 * i + 2, contents, given);
    value.w = word_at(4 * i + 3, contents, given);
    return value;
}

DEVICE void add_to_sums(SUMS_OUT sums, unsigned value)
{
    ADD_ATOMICALLY(&sums[(BLOCK * BLOCK_SIZE + THREAD) % SUMS], value);
}

/* Fills `count` elements from element `first`, with the contents that `option` names. */
KERNEL(fill)
{
    FOR_EACH_TILE (i)
        FOR_EACH_IN_FLIGHT (k, at, i)
            arena[given.first + at] = element_at(at, given.option, given);
}

/* Counts the elements that do not hold those contents. */
KERNEL(check)
{
    unsigned wrong = 0;
    FOR_EACH_TILE (i)
        FOR_EACH_IN_FLIGHT (k, at, i) {
            uint4 a = arena[at], b = element_at(at, given.option, given);
            wrong |= a.x != b.x || a.y != b.y || a.z != b.z || a.w != b.w;
        }
    add_to_sums(sums, wrong);
}

/* Reads `count` elements from element `first`, to push everything else out of the caches. */
KERNEL(evict)
{
    unsigned sum = 0;
    FOR_EACH_TILE (i)
        FOR_EACH_IN_FLIGHT (k, at, i) {
            uint4 loaded = arena[given.first + at];
            sum += SUM_OF(loaded);
        }
    add_to_sums(sums, sum);
}

/*
 * Sums `count` elements, `step` apart, with `option` dependent multiplications after each tile.
 * Each pass starts a line further on, so that a long stride still covers its whole buffer.
 */
KERNEL(perfprint_gather)
{
    unsigned sum = 0;
    FOR_EACH_TILE (i) {
        uint4 loaded[IN_FLIGHT];
        u64 lane = given.first + pass - QUOTIENT(given.first + pass, given.lanes) * given.lanes.n;
        FOR_EACH_IN_FLIGHT (k, at, i)
            loaded[k] = arena[at * given.step + lane * LINE_ELEMENTS];
        FOR_EACH_IN_FLIGHT (k, at, i)
            sum += SUM_OF(loaded[k]);
        for (unsigned done = 0; done < given.option; done++)
            sum = sum * given.one + (sum >> 31) * (given.one - 1);
    }
    add_to_sums(sums, sum);
}

/* The arrays lie `step` elements apart, the output first. */
KERNEL(perfprint_write)
{
    FOR_EACH_TILE (i)
        FOR_EACH_IN_FLIGHT (k, at, i)
            arena[at] = element_at(at, INVERTED, given);
}

KERNEL(perfprint_copy)
{
    FOR_EACH_TILE (i) {
        uint4 loaded[IN_FLIGHT];
        FOR_EACH_IN_FLIGHT (k, at, i)
            loaded[k] = arena[given.step + at];
        FOR_EACH_IN_FLIGHT (k, at, i)
            arena[at] = loaded[k];
    }
}

#define TRIAD(part) b[k].part = AS_WORD(AS_FLOAT(b[k].part) + 3.0f * AS_FLOAT(c[k].part))

KERNEL(perfprint_triad)
{
    FOR_EACH_TILE (i) {
        uint4 b[IN_FLIGHT], c[IN_FLIGHT];
        FOR_EACH_IN_FLIGHT (k, at, i) {
            b[k] = arena[given.step + at];
            c[k] = arena[2 * given.step + at];
        }
        FOR_EACH_IN_FLIGHT (k, at, i) {
            TRIAD(x), TRIAD(y), TRIAD(z), TRIAD(w);
            arena[at] = b[k];
        }
    }
}

/*
 * One thread. It carries on from the node in sums[0], and leaves the last one there. THREAD is 0.
 * Without it, AMD's compiler would load through the scalar cache, which kernels' data never takes.
 */
DEVICE void chase(ARENA arena, SUMS_OUT sums, u64 hops, unsigned step)
{
    unsigned node = sums[0];
    for (u64 hop = 0; hop < hops; hop++)
        node = arena[(u64)node * step + THREAD].x;
    sums[0] = node;
}

KERNEL(go_round) { chase(arena, sums, given.count, given.step); }
KERNEL(perfprint_chase) { chase(arena, sums, given.passes * HOPS, given.step); }

/* Every block reads the same few KiB again and again. */
#define READ_NEAR(memory)                                                                          \
    unsigned sum = 0, start = THREAD;                                                              \
    for (unsigned pass = 0; pass < (unsigned)given.passes; pass++) {                               \
        start = (start + WARP * given.one) % NEAR_PERIOD;                                          \
        _Pragma("unroll") for (int load = 0; load < NEAR_LOADS; load++)                            \
        {                                                                                          \
            uint4 loaded = memory[(u64)start + WARP * load];                                       \
            sum += SUM_OF(loaded);                                                                 \
        }                                                                                          \
    }                                                                                              \
    add_to_sums(sums, sum)

KERNEL(perfprint_l1) { READ_NEAR(arena); }

KERNEL(perfprint_shared)
{
    SHARED uint4 copy[2 * NEAR_PERIOD];
    _Pragma("unroll 1") for (unsigned at = THREAD; at < 2 * NEAR_PERIOD; at += BLOCK_SIZE)
        copy[at] = arena[at];
    WAIT_FOR_BLOCK();
    READ_NEAR(copy);
}

/* Independent chains of x = x * 1 + 1, which stay exact and so can be checked. */
#define MULTIPLY_AND_ADD(real)                                                                     \
    real x[FMA_CHAINS], unit = given.one;                                                          \
    unsigned sum = 0;                                                                              \
    for (u64 pass = 0; pass < given.passes; pass++) {                                              \
        _Pragma("unroll") for (int chain = 0; chain < FMA_CHAINS; chain++)                         \
            x[chain] = chain + (int)(pass % 2);                                                    \
        _Pragma("unroll 32") for (int round = 0; round < FMA_ROUNDS; round++)                      \
            _Pragma("unroll") for (int chain = 0; chain < FMA_CHAINS; chain++)                     \
                x[chain] = x[chain] * unit + unit;                                                 \
        _Pragma("unroll") for (int chain = 0; chain < FMA_CHAINS; chain++)                         \
            sum += (unsigned)x[chain] - chain - pass % 2;                                          \
    }                                                                                              \
    add_to_sums(sums, sum)

KERNEL(perfprint_fma) { MULTIPLY_AND_ADD(float); }

KERNEL(perfprint_fma64)
{
#ifndef NO_DOUBLES
    MULTIPLY_AND_ADD(double);
#endif
}

/* The least that a launch can do, and still be counted. */
KERNEL(perfprint_launch) { sums[0] += given.one; }
