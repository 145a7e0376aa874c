/* The order of squeue's lines. */
#include "client/dropin/squeue.h"

#include <stdlib.h>
#include <string.h>

union sort_value {
    int64_t number;
    const char *text;
};

struct sort_key {
    char letter;
    bool is_text, descending;
};

static struct sort_key *keys;
static size_t key_count;

static const struct {
    const char *letters, *fields;
    bool is_text;
} kinds[] = {
    {"tT", "", true},
    {"P", "partition", true},
    {"j", "name", true},
    {"u", "user", true},

    {"i", ""},
    {"pQ", "priority"},
    {"U", "uid"},

    {"S", START_FIELDS},
    {"V", "submit_time"},
    {"e", END_FIELDS},
    {"lLM", RUN_TIME_FIELDS ",time_limit_minutes,time_unlimited"},
    {"m", "memory_mb"},
    {"C", "cpus"},
    {"D", "node_count"},

    {"d", "tmp_disk_mb"},
};

static int64_t id_order(const PB(Job) *job)
{
    if (!job->parent_id)
        return (int64_t)job->job_id << 31;
    bool numbered = job_is_task(job) || job_is_component(job);
    return (int64_t)job->parent_id << 31 | (numbered ? job->index : INT32_MAX);
}

static int64_t number_of(char letter, const PB(Job) *job)
{
    switch (letter) {
    case 'i':
        return id_order(job);
    case 'U':
        return job->uid;

    case 'S':
        return job_start(job);
    case 'V':
        return job->submit_time;
    case 'e':
        return job_end(job);
    case 'l':
        if (job->time_limit_minutes)
            return job->time_limit_minutes;
        return job->time_unlimited ? UINT32_MAX : SLURM_NO_VALUE;
    case 'L':
        return job->time_limit_minutes ? 60L * job->time_limit_minutes - job_run_time(job)
                                       : UINT32_MAX;
    case 'M':
        return job_run_time(job);
    case 'm':
        return (int64_t)job->memory_mb;
    case 'C':
        return job->cpus;
    case 'D':
        return job->node_count;

    case 'd':
        return job->tmp_disk_mb;
    default:
        return job->priority;
    }
}

static const char *text_of(char letter, const PB(Job) *job)
{
    switch (letter) {
    case 't':
        return job_state(job)->code;
    case 'T':
        return job_state(job)->name;
    case 'j':
        return job->name;
    case 'u':
        return job->user;

    default:
        return job->partition;
    }
}

static void add_key(char letter, bool descending)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strchr(kinds[i].letters, letter)) {
            job_list_need(kinds[i].fields);
            keys[key_count++] = (struct sort_key){letter, kinds[i].is_text, descending};
            return;
        }
    }
    dropin_pass_on("sorting by `%c` is not served", letter);
}

void squeue_plan_sort(const char *specification)
{
    struct words words = {0};

    words_split(&words, specification);
    keys = dropin_alloc(words.count + 1, sizeof *keys);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const char *letter = word + (*word == '+' || *word == '-');

        if (strlen(letter) != 1)
            dropin_pass_on("sorting by `%s` is not served", word);
        add_key(*letter, *word == '-');
    }
    /* Jobs that tie are in order of falling start time. */
    add_key('S', true);
}

/* A job's row, followed by its value for each key. */
struct sort_entry {
    struct listed_job row;
    union sort_value values[];
};

static int compare_entries(const void *left, const void *right)
{
    const struct sort_entry *a = *(struct sort_entry *const *)left;
    const struct sort_entry *b = *(struct sort_entry *const *)right;
    int direction = 1;

    for (size_t i = 0; i < key_count; i++) {
        union sort_value x = a->values[i], y = b->values[i];

        /* Jobs with no start time come last either way, and in the opposite of their order. */
        if (keys[i].letter == 'S' && (!x.number || !y.number)) {
            if (x.number || y.number)
                return x.number ? -direction : direction;
            direction = -direction;
            continue;
        }
        int order = keys[i].is_text ? strcmp(x.text, y.text) : COMPARE(x.number, y.number);
        if (order)
            return (order < 0) == keys[i].descending ? direction : -direction;
    }
    return direction * COMPARE(a->row.position, b->row.position);
}

void squeue_sort(struct job_list list)
{
    size_t size = sizeof(struct sort_entry) + key_count * sizeof(union sort_value);
    char *memory = dropin_alloc(list.count, size);
    struct sort_entry **entries = dropin_alloc(list.count, sizeof(void *));

    for (size_t i = 0; i < list.count; i++) {
        struct sort_entry *entry = entries[i] = (void *)(memory + i * size);

        entry->row = list.items[i];
        for (size_t k = 0; k < key_count; k++) {
            if (keys[k].is_text)
                entry->values[k].text = text_of(keys[k].letter, entry->row.job);
            else
                entry->values[k].number = number_of(keys[k].letter, entry->row.job);
        }
    }
    qsort(entries, list.count, sizeof(void *), compare_entries);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = entries[i]->row;
}
