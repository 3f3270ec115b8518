/*
 * Runs the einsum kernel on the caller's numbers. Each request line is followed by both operands
 * as raw floats, and answered by the output. Every array has an allocation of its exact size.
 */
#include "../einsum/einsum.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* All ones is a NaN, so that reading what was never written spoils the result. */
static void *poisoned(size_t bytes)
{
    return memset(malloc(bytes), 0xff, bytes);
}

int main(void)
{
    FILE *results = fdopen(dup(STDOUT_FILENO), "w"); /* the protocol takes stdout itself */
    for (struct request request; request_read(&request); fflush(results)) {
        struct einsum einsum = einsum_from(&request);
        int workers = einsum.ways.batches * einsum.ways.rows * einsum.ways.columns;
        size_t bytes[OPERANDS];
        for (enum operand which = FIRST; which < OPERANDS; which++) {
            bytes[which] = einsum_elements(&einsum, &einsum.given, which) * sizeof(float);
            einsum.given.data[which] = einsum.padded.data[which] = poisoned(bytes[which]);
            if (einsum_is_padded(&einsum, which))
                einsum.padded.data[which] =
                    poisoned(einsum_elements(&einsum, &einsum.padded, which) * sizeof(float));
            if (which != OUTPUT && fread(einsum.given.data[which], bytes[which], 1, stdin) != 1)
                return 1;
        }

        for (int worker = 0; worker < workers; worker++)
            einsum_pad(&einsum, worker, workers);
        for (int worker = 0; worker < workers; worker++) {
            void *scratch = poisoned(einsum_scratch_bytes(&einsum));
            einsum_multiply(&einsum, worker, scratch);
            free(scratch);
        }
        for (int worker = 0; worker < workers; worker++)
            einsum_crop(&einsum, worker, workers);

        fwrite(einsum.given.data[OUTPUT], bytes[OUTPUT], 1, results);
        for (enum operand which = FIRST; which < OPERANDS; which++) {
            if (einsum_is_padded(&einsum, which))
                free(einsum.padded.data[which]);
            free(einsum.given.data[which]);
        }
    }
    return 0;
}
