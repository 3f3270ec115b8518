/* What the host code and the device code agree on. */
typedef unsigned long u64;

enum { IN_FLIGHT = 4, LINE_ELEMENTS = 8, SUMS = 1024, HOPS = 16, FMA_CHAINS = 8, FMA_ROUNDS = 1024 };
/* The L1 and shared-memory kernels read a period of SMALL_FLOATS, from anywhere in the first. */
enum { WARP = 32, NEAR_LOADS = 8, NEAR_PERIOD = WARP * NEAR_LOADS };
enum contents { COUNTING, INVERTED, SMALL_FLOATS, TRIAD_RESULT, RING, RANDOM_SIGNS };

/* A GPU has no divide instruction, so it multiplies by (2^64 - 1) / n. */
struct divisor {
    u64 n, reciprocal;
};

/* Every kernel takes these, so that each API needs one way to launch. */
struct arguments {
    u64 count, step, first; /* in 16-byte elements; but `first` is a pass in a timed kernel */
    u64 passes;
    struct divisor tiles; /* in a pass */
    struct divisor lanes; /* the lines in a stride */
    u64 ones, signs;      /* for RANDOM_SIGNS: eight bytes of ones, and where their signs are */
    unsigned option;
    unsigned one; /* which the compiler must not know */
};

#define SCRAMBLED(n) (((n) * 0x9e3779b97f4a7c15 ^ (n) * 0x9e3779b97f4a7c15 >> 29) * 0xbf58476d1ce4e5b9)
