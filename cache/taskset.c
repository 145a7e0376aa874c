#include "cache/taskset.h"

#include "proto/job_id.h"

#include <string.h>

struct taskset {
    uint64_t *words;
    uint32_t length;
    uint32_t count;
};

static uint64_t word_at(const struct taskset *set, uint32_t index)
{
    return set && index < set->length ? set->words[index] : 0;
}

static void set_word(struct taskset *set, uint32_t index, uint64_t word)
{
    uint64_t old = word_at(set, index);
    if (word == old)
        return;
    if (index >= set->length) {
        uint32_t length = MAX(index + 1, set->length + set->length / 2);
        set->words = g_renew(uint64_t, set->words, length);
        memset(set->words + set->length, 0, (length - set->length) * sizeof *set->words);
        set->length = length;
    }
    set->count += (uint32_t)(__builtin_popcountll(word) - __builtin_popcountll(old));
    set->words[index] = word;
}

struct taskset *taskset_new(void)
{
    return g_new0(struct taskset, 1);
}

static void add_run(struct taskset *set, struct task_run run)
{
    for (uint32_t task = run.first; task <= run.last;) {
        bool whole_word = run.step == 1 && task % 64 == 0 && run.last - task >= 63;
        set_word(set, task / 64, whole_word ? ~0ULL : word_at(set, task / 64) | 1ULL << task % 64);
        task += whole_word ? 64 : run.step;
    }
}

struct taskset *taskset_parse(struct span text)
{
    struct taskset *set = taskset_new();
    const char *at = (const char *)text.data;
    struct task_run run;
    while (text.size && task_run_next(&at, (const char *)text.data + text.size, &run))
        add_run(set, run);
    return set;
}

void taskset_free(struct taskset *set)
{
    if (set)
        g_free(set->words);
    g_free(set);
}

void taskset_add(struct taskset *set, uint32_t task)
{
    set_word(set, task / 64, word_at(set, task / 64) | 1ULL << task % 64);
}

void taskset_remove(struct taskset *set, uint32_t task)
{
    set_word(set, task / 64, word_at(set, task / 64) & ~(1ULL << task % 64));
}

void taskset_add_all(struct taskset *set, const struct taskset *other)
{
    for (uint32_t i = other ? other->length : 0; i-- > 0;)
        set_word(set, i, word_at(set, i) | other->words[i]);
}

void taskset_remove_all(struct taskset *set, const struct taskset *other)
{
    for (uint32_t i = 0; i < set->length; i++)
        set_word(set, i, set->words[i] & ~word_at(other, i));
}

bool taskset_has(const struct taskset *set, uint32_t task)
{
    return word_at(set, task / 64) >> task % 64 & 1;
}

uint32_t taskset_count(const struct taskset *set)
{
    return set ? set->count : 0;
}

uint32_t taskset_count_common(const struct taskset *a, const struct taskset *b)
{
    uint32_t count = 0;
    for (uint32_t i = 0; a && b && i < MIN(a->length, b->length); i++)
        count += (uint32_t)__builtin_popcountll(a->words[i] & b->words[i]);
    return count;
}

uint32_t taskset_next(const struct taskset *set, uint32_t from)
{
    uint64_t mask = ~0ULL << from % 64;
    for (uint32_t i = from / 64; set && i < set->length; i++, mask = ~0ULL)
        if (set->words[i] & mask)
            return i * 64 + (uint32_t)__builtin_ctzll(set->words[i] & mask);
    return TASK_NONE;
}

char *taskset_format(const struct taskset *set)
{
    GString *text = g_string_new(NULL);
    uint32_t first = taskset_next(set, 0);
    while (first != TASK_NONE) {
        uint32_t next = taskset_next(set, first + 1);
        uint32_t step = next - first;
        uint32_t last = first;
        while (next != TASK_NONE && next - last == step) {
            last = next;
            next = taskset_next(set, last + 1);
        }
        /* A stride is only worth writing for four tasks or more. */
        if (step > 1 && (last - first) / step < 3)
            last = first;
        g_string_append_printf(text, text->len ? ",%u" : "%u", first);
        if (last != first)
            g_string_append_printf(text, "-%u", last);
        if (last != first && step > 1)
            g_string_append_printf(text, ":%u", step);
        first = taskset_next(set, last + 1);
    }
    return g_string_free(text, FALSE);
}
