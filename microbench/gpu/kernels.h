/*
 * The device code, once for CUDA, HIP and OpenCL. Every kernel takes the same arguments, so that
 * each API needs one way to launch. Accesses are of 16 bytes, with four in flight a thread.
 */
#ifdef __OPENCL_VERSION__
#define KERNEL(name) __kernel void name(ARGUMENTS)
#define GLOBAL __global
#define DEVICE static inline
#define THREAD get_local_id(0)
#define BLOCK get_group_id(0)
#define BLOCK_SIZE get_local_size(0)
#define BLOCKS get_num_groups(0)
#define ADD_ATOMICALLY atomic_add
#define AS_FLOAT as_float
#define AS_WORD as_uint
typedef ulong u64;
#else
#define KERNEL(name) __global__ void name(ARGUMENTS)
#define GLOBAL
#define DEVICE static __device__ __forceinline__
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BLOCK_SIZE blockDim.x
#define BLOCKS gridDim.x
#define ADD_ATOMICALLY atomicAdd
#define AS_FLOAT __uint_as_float
#define AS_WORD __float_as_uint
typedef unsigned long long u64;
#endif

/* `count` and `step` are in 16-byte elements. `one` is 1, which the compiler must not know. */
#define ARGUMENTS                                                                                  \
    GLOBAL uint4 *arena, GLOBAL unsigned *sums, u64 count, u64 step, u64 first, u64 passes,        \
        unsigned option, unsigned one

/*
 * Tiles of IN_FLIGHT elements a thread, shared out over the blocks. Each pass hands a block other
 * tiles, or a small array would stay in the L1 of the unit that read it last.
 */
#define FOR_EACH_TILE(i)                                                                           \
    for (u64 pass = first; pass < first + passes; pass++)                                          \
        for (u64 i = (BLOCK + pass * 37) % BLOCKS * IN_FLIGHT * BLOCK_SIZE + THREAD; i < count;    \
             i += (u64)BLOCKS * IN_FLIGHT * BLOCK_SIZE)
#define FOR_EACH_IN_FLIGHT(k, at, i)                                                               \
    _Pragma("unroll") for (u64 k = 0, at = i; k < IN_FLIGHT; k++, at += BLOCK_SIZE) if (at < count)

DEVICE unsigned word_at(u64 word, unsigned contents, u64 count, u64 step)
{
    if (contents == RING) /* each node holds the number of the next */
        return (word / 4 / (step & 0xffff) + (step >> 16)) % (count / (step & 0xffff));
    if (contents == SMALL_FLOATS || contents == TRIAD_RESULT)
        return AS_WORD((float)(word % 1024 * (contents == TRIAD_RESULT ? 4 : 1)));
    return contents == COUNTING ? word : ~word;
}

DEVICE uint4 element_at(u64 i, unsigned contents, u64 count, u64 step)
{
    uint4 value;
    value.x = word_at(4 * i, contents, count, step);
    value.y = word_at(4 * i + 1, contents, count, step);
    value.z = word_at(4 * i + 2, contents, count, step);
    value.w = word_at(4 * i + 3, contents, count, step);
    return value;
}

DEVICE void add_to_sums(GLOBAL unsigned *sums, unsigned value)
{
    ADD_ATOMICALLY(&sums[(BLOCK * BLOCK_SIZE + THREAD) % SUMS], value);
}

/* Fills `count` elements from element `first`, with the contents that `option` names. */
KERNEL(fill)
{
    u64 start = first;
    first = 0;
    FOR_EACH_TILE (i)
        FOR_EACH_IN_FLIGHT (k, at, i)
            arena[start + at] = element_at(at, option, count, step);
}

/* Counts the elements that do not hold those contents. */
KERNEL(check)
{
    unsigned wrong = 0;
    FOR_EACH_TILE (i)
        FOR_EACH_IN_FLIGHT (k, at, i) {
            uint4 a = arena[at], b = element_at(at, option, count, step);
            wrong |= a.x != b.x || a.y != b.y || a.z != b.z || a.w != b.w;
        }
    add_to_sums(sums, wrong);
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
        u64 lane = step > LINE_ELEMENTS ? pass % (step / LINE_ELEMENTS) * LINE_ELEMENTS : 0;
        FOR_EACH_IN_FLIGHT (k, at, i)
            loaded[k] = arena[at * step + lane];
        FOR_EACH_IN_FLIGHT (k, at, i)
            sum += loaded[k].x + loaded[k].y + loaded[k].z + loaded[k].w;
        for (unsigned done = 0; done < option; done++)
            sum = sum * one + (sum >> 31) * (one - 1);
    }
    add_to_sums(sums, sum);
}

/* The arrays lie `step` elements apart, the output first. */
KERNEL(perfprint_write)
{
    FOR_EACH_TILE (i)
        FOR_EACH_IN_FLIGHT (k, at, i)
            arena[at] = element_at(at, INVERTED, count, step);
}

KERNEL(perfprint_copy)
{
    FOR_EACH_TILE (i) {
        uint4 loaded[IN_FLIGHT];
        FOR_EACH_IN_FLIGHT (k, at, i)
            loaded[k] = arena[step + at];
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
            b[k] = arena[step + at];
            c[k] = arena[2 * step + at];
        }
        FOR_EACH_IN_FLIGHT (k, at, i) {
            TRIAD(x), TRIAD(y), TRIAD(z), TRIAD(w);
            arena[at] = b[k];
        }
    }
}

/* One thread. It carries on from the node in sums[0], and leaves the last one there. */
KERNEL(perfprint_chase)
{
    unsigned node = sums[0];
    for (u64 hop = 0; hop < passes * HOPS; hop++)
        node = arena[node * step].x;
    sums[0] = node;
}

/* Independent chains of x = x * 1 + 1, which stay exact and so can be checked. */
KERNEL(perfprint_fma)
{
    float x[FMA_CHAINS], unit = one;
    unsigned sum = 0;
    for (u64 pass = 0; pass < passes; pass++) {
        _Pragma("unroll") for (int chain = 0; chain < FMA_CHAINS; chain++)
            x[chain] = chain + pass % 2;
        _Pragma("unroll 32") for (int round = 0; round < FMA_ROUNDS; round++)
            _Pragma("unroll") for (int chain = 0; chain < FMA_CHAINS; chain++)
                x[chain] = x[chain] * unit + unit;
        _Pragma("unroll") for (int chain = 0; chain < FMA_CHAINS; chain++)
            sum += (unsigned)x[chain] - chain - pass % 2;
    }
    add_to_sums(sums, sum);
}
