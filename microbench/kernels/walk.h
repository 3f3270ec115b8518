/* A strided cursor over a buffer. The buffer may be made of several workers' parts. */
#pragma once

#include "kernel.h"

struct walk {
    char *first_part;
    size_t parts, part_spacing, part_bytes, stride;
    size_t part, offset, lane;
};

/* Words a stride apart that do not cross the end of a part. */
struct leg {
    char *start;
    uint64_t words;
};

/* Moves to the start of a line chosen by the hash. */
INLINE void walk_jump(struct walk *walk, uint64_t hashed)
{
    walk->part = below(hashed, walk->parts);
    walk->offset = below(hashed * walk->parts, walk->part_bytes / LINE) * LINE;
}

/*
 * Each lap starts one line further on. Otherwise a 4 KiB stride would touch a sixty-fourth of
 * the buffer, and its size would not be the working set.
 */
INLINE void walk_wrap(struct walk *walk)
{
    if (++walk->part == walk->parts) {
        walk->part = 0;
        walk->lane = walk->lane + LINE < walk->stride ? walk->lane + LINE : 0;
    }
    walk->offset = walk->lane;
}

/* The next words, at most `wanted` of them. */
INLINE struct leg walk_next(struct walk *walk, uint64_t wanted)
{
    struct leg leg = {walk->first_part + walk->part * walk->part_spacing + walk->offset, wanted};
    size_t room = walk->part_bytes - walk->offset;
    if (__builtin_expect(wanted * walk->stride < room, 1)) {
        walk->offset += wanted * walk->stride;
        return leg;
    }
    leg.words = (room + walk->stride - 1) / walk->stride;
    walk_wrap(walk);
    return leg;
}
