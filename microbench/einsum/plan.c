/* Reads a request into an einsum, and gives each worker its part. */
#include "einsum.h"
#include "ranges.h"

#include <stdlib.h>
#include <string.h>

static struct einsum_code *registered;

void einsum_register(struct einsum_code *code)
{
    code->next = registered;
    registered = code;
}

static const struct einsum_code *code_named(const char *name)
{
    for (const struct einsum_code *code = registered; code; code = code->next)
        if (strcmp(code->name, name) == 0)
            return code;
    fail("no code was generated for %s", name);
}

static void read_list(const struct request *request, const char *key, size_t *numbers, int count)
{
    const char *text = request_text(request, key);
    for (int i = 0; i < count; i++) {
        char *end;
        if ((numbers[i] = strtoull(text, &end, 10)) == 0)
            fail("%s needs %d numbers above zero", key, count);
        text = end + (*end == ',');
    }
}

static struct groups read_groups(const struct request *request, const char *key)
{
    size_t sizes[4];
    read_list(request, key, sizes, 4);
    return (struct groups){sizes[0], sizes[1], sizes[2], sizes[3]};
}

struct einsum einsum_from(const struct request *request)
{
    struct einsum einsum = {
        .code = code_named(request_text(request, "code")),
        .block = read_groups(request, "block"),
        .ways = read_groups(request, "ways"),
    };
    read_list(request, "extents", einsum.given.extent, einsum.code->axes);
    read_list(request, "padded", einsum.padded.extent, einsum.code->axes);
    return einsum;
}

size_t einsum_elements(const struct einsum *einsum, const struct arrays *arrays, enum operand which)
{
    size_t elements = 1;
    for (int i = 0; i < einsum->code->rank[which]; i++)
        elements *= arrays->extent[einsum->code->axis[which][i]];
    return elements;
}

bool einsum_is_padded(const struct einsum *einsum, enum operand which)
{
    return einsum_elements(einsum, &einsum->padded, which) >
           einsum_elements(einsum, &einsum->given, which);
}

/* Two packed blocks, and two offsets for each of their indices. product.h lays them out. */
size_t einsum_scratch_bytes(const struct einsum *einsum)
{
    struct groups block = einsum->block;
    return whole_lines((block.rows + block.columns) * block.depth * sizeof(float) +
                       2 * (block.rows + block.columns + block.depth) * sizeof(size_t) + 2 * LINE);
}

void einsum_multiply(const struct einsum *einsum, int worker, void *scratch)
{
    const struct einsum_code *code = einsum->code;
    struct groups all = code->groups(einsum->padded.extent), ways = einsum->ways;
    struct part part = {
        share_of(all.batches, 1, worker / ways.columns / ways.rows, ways.batches),
        share_of(all.rows, code->tile_rows, worker / ways.columns % ways.rows, ways.rows),
        share_of(all.columns, code->tile_columns, worker % ways.columns, ways.columns),
    };
    code->multiply(einsum, part, scratch);
}
