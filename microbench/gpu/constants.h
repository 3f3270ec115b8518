/* What the host code and the device code agree on. */
enum { IN_FLIGHT = 4, LINE_ELEMENTS = 8, SUMS = 1024, HOPS = 16, FMA_CHAINS = 8, FMA_ROUNDS = 1024 };
enum contents { COUNTING, INVERTED, SMALL_FLOATS, TRIAD_RESULT, RING };
