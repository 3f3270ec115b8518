/* Copies inputs into larger, zero-filled arrays, and the output back out of one. */
#include "einsum.h"
#include "ranges.h"

#include <string.h>

/* Where a line of `to` starts in `from`, in lines; false if `from` has no such line. */
static bool source_line(const int *axis, int rank, const size_t *to, const size_t *from,
                        size_t line, size_t *source)
{
    size_t stride = 1;
    *source = 0;
    for (int i = rank - 1; i >= 0; i--) {
        size_t index = i ? line % to[axis[i]] : line;
        if (index >= from[axis[i]])
            return false;
        *source += index * stride;
        stride *= from[axis[i]];
        line = i ? line / to[axis[i]] : 0;
    }
    return true;
}

static void resize(const struct einsum *einsum, enum operand which, const struct arrays *to,
                   const struct arrays *from, int worker, int workers)
{
    if (!einsum_is_padded(einsum, which))
        return;
    /* A line runs from the innermost axis that changes, so aligned axes cost no loop. */
    const int *axis = einsum->code->axis[which];
    int outer = einsum->code->rank[which];
    size_t to_length = 1, from_length = 1;
    while (to_length == from_length) {
        outer--;
        to_length *= to->extent[axis[outer]];
        from_length *= from->extent[axis[outer]];
    }

    struct range own =
        share_of(einsum_elements(einsum, to, which), LINE / sizeof(float), worker, workers);
    size_t line = own.from / to_length, start = own.from % to_length;
    for (size_t at = own.from; at < own.to; line++, start = 0) {
        size_t length = least(to_length - start, own.to - at), copied = 0, source;
        if (start < from_length &&
            source_line(axis, outer, to->extent, from->extent, line, &source)) {
            copied = least(length, from_length - start);
            memcpy(to->data[which] + at, from->data[which] + source * from_length + start,
                   copied * sizeof(float));
        }
        if (copied < length)
            memset(to->data[which] + at + copied, 0, (length - copied) * sizeof(float));
        at += length;
    }
}

void einsum_pad(const struct einsum *einsum, int worker, int workers)
{
    resize(einsum, FIRST, &einsum->padded, &einsum->given, worker, workers);
    resize(einsum, SECOND, &einsum->padded, &einsum->given, worker, workers);
}

void einsum_crop(const struct einsum *einsum, int worker, int workers)
{
    resize(einsum, OUTPUT, &einsum->given, &einsum->padded, worker, workers);
}
