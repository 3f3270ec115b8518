/* SPDX-License-Identifier: MIT OR Apache-2.0 */
#include "predictor.h"

#include "counts.h"

/* An entry's state is two counters of two bits. */
enum { CONFIDENCE = 3, USEFUL = 4, USEFULNESS = 12, MOST_UNREST = 255 };

#define HISTORY_BASE UINT32_C(0x915f77f5)

static const unsigned history_lengths[TABLES] = {3, 8, 20, 50, 136, LONGEST_HISTORY};
static uint32_t base_powers[TABLES];

/* A branch that the tables must predict. */
static struct question {
    uint32_t branch_hash;
    uint8_t target, plain_guess;
    uint16_t block;
} questions[BATCH_BLOCKS];

static void find_base_powers(void)
{
    for (int table = 0; table < TABLES; table++) {
        base_powers[table] = 1;
        for (unsigned i = 0; i < history_lengths[table]; i++)
            base_powers[table] *= HISTORY_BASE;
    }
}

static void count_miss(size_t block)
{
    counts.branch_misses++;
    batch.was_mispredicted[block] = true;
}

/* A target gives way only once wrong guesses have used up its confidence. */
static inline void train(uint8_t *target, uint8_t *state, uint8_t actual, bool was_needed)
{
    const unsigned confidence = *state & CONFIDENCE, is_right = *target == actual;
    const bool gains_use = is_right & was_needed & (*state < USEFULNESS);
    *target ^= (*target ^ actual) * !confidence;
    *state += (is_right & (confidence < CONFIDENCE)) - (!is_right & (confidence > 0)) +
              USEFUL * gains_use;
}

/* Never 0, and the two ways of a conditional branch always differ. */
static inline uint8_t target_of(uintptr_t next, uintptr_t fall_through)
{
    return (scatter(next) >> 56 | 2) * (next != fall_through) + (next == fall_through);
}

/*
 * Settles returns, and the branches that always go one way. As in real cores, those take no room
 * in the tables or the history. Returns how many questions are left, each with its history.
 */
static size_t ask(struct predictor *predictor)
{
    static const struct block before_the_first;
    const struct block *last = predictor->last_block ? predictor->last_block : &before_the_first;
    const size_t count = batch.next_block - batch.blocks;
    uint32_t *history = predictor->history + LONGEST_HISTORY,
             recent_calls = predictor->recent_calls;
    size_t asked = 0;
    for (size_t i = 0; i < count; last = batch.blocks[i++]) {
        const uintptr_t end = end_of(last), next = batch.blocks[i]->first_byte;
        const uint32_t branch_hash = scatter(end) >> 32, target_hash = scatter(next) >> 32;
        const uint8_t target = target_of(next, end);
        struct branch *branch =
            &predictor->branches[(end / 2 + (end >> BRANCH_BITS)) % (1 << BRANCH_BITS)];
        if (last->ending & MAY_MISPREDICT && (branch->target != target) | branch->unrest) {
            if (likely(branch->target)) {
                questions[asked] = (struct question){branch_hash, target, branch->target, i};
                history[asked + 1] = (history[asked] + target_hash + recent_calls) * HISTORY_BASE;
                asked++;
                recent_calls = 0;
                branch->unrest = (branch->unrest - 1) | (branch->target != target) * MOST_UNREST;
            } else if (next != end) { /* one never seen before is expected to fall through */
                count_miss(i);
            }
            train(&branch->target, &branch->state, target, false);
        }
        if (last->ending & CALLS) {
            predictor->return_addresses[++predictor->calls % RETURN_STACK] = end;
            recent_calls = branch_hash;
        } else if (last->ending & RETURNS &&
                   predictor->return_addresses[predictor->calls-- % RETURN_STACK] != next) {
            count_miss(i);
        }
    }
    predictor->last_block = last;
    predictor->recent_calls = recent_calls;
    return asked;
}

static inline uint32_t key_for(const struct question *question, const uint32_t *history, int table)
{
    return history[0] + question->branch_hash -
           history[-(int)history_lengths[table]] * base_powers[table];
}

static inline struct entry *entry_for(struct predictor *predictor, int table, uint32_t key)
{
    return &predictor->tables[table][key >> (32 - TABLE_BITS)];
}

static inline uint16_t tag_of(uint32_t key)
{
    return key >> (16 - TABLE_BITS);
}

/* Takes the first idle entry with a longer history. The busy ones that it passes grow older. */
static void allocate(struct predictor *predictor, const struct question *question,
                     const uint32_t *history, int first_table)
{
    for (int table = first_table; table < TABLES; table++) {
        const uint32_t key = key_for(question, history, table);
        struct entry *entry = entry_for(predictor, table, key);
        if (entry->state < USEFUL) {
            *entry = (struct entry){.tag = tag_of(key), .target = question->target};
            return;
        }
        entry->state -= USEFUL;
    }
}

static inline void answer(struct predictor *predictor, const struct question *question,
                          const uint32_t *history)
{
    struct entry plain = {.target = question->plain_guess}, *entries[2 + TABLES] = {&plain, &plain};
    unsigned matches = 3; /* a bit for each of those entries */
#pragma GCC unroll 8
    for (int table = 0; table < TABLES; table++) {
        const uint32_t key = key_for(question, history, table);
        entries[2 + table] = entry_for(predictor, table, key);
        matches |= (entries[2 + table]->tag == tag_of(key)) << (2 + table);
    }
    const int first = 31 - __builtin_clz(matches),
              second = 31 - __builtin_clz(matches ^ 1 << first);
    struct entry *longest = entries[first];
    const bool is_right = longest->target == question->target;
    const bool second_is_right = entries[second]->target == question->target;
    /* An entry that has yet to be right once is a worse guide than the one beneath it. */
    const bool is_proven = longest->state;
    if (unlikely(!((is_proven & is_right) | (!is_proven & second_is_right)))) {
        count_miss(question->block);
        if (!is_right)
            allocate(predictor, question, history, first - 1);
    }
    train(&longest->target, &longest->state, question->target, !second_is_right);
}

void predictor_run(struct predictor *predictor)
{
    if (!base_powers[0])
        find_base_powers();
    const size_t asked = ask(predictor);
    for (size_t i = 0; i < asked; i++)
        answer(predictor, &questions[i], predictor->history + LONGEST_HISTORY + i);
    for (size_t i = 0; i <= LONGEST_HISTORY; i++)
        predictor->history[i] = predictor->history[i + asked];
}
