#include "client/dropin/job_order.h"

#include "client/dropin/job_facts.h"
#include "client/dropin/output.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_SIZE (256 << 10)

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
    {"u", USER_FIELDS, true},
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
        return job_user(job);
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

void job_order_plan(const char *specification)
{
    struct words words = {0};

    words_split(&words, specification);
    keys = dropin_alloc(words.count + 1, sizeof *keys);
    key_count = 0;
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

/* A job's value for each key. Its text follows. */
struct sort_entry {
    uint32_t position;
    size_t length;
    union sort_value values[];
};

static struct sort_entry **entries;
static size_t entry_count, entry_room;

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
        int order = !keys[i].is_text   ? COMPARE(x.number, y.number)
                    : x.text == y.text ? 0
                                       : strcmp(x.text, y.text);
        if (order)
            return (order < 0) == keys[i].descending ? direction : -direction;
    }
    return direction * COMPARE(a->position, b->position);
}

static void *take_memory(size_t size)
{
    static char *spare;
    static size_t left;

    size = (size + alignof(struct sort_entry) - 1) & -alignof(struct sort_entry);
    if (left < size) {
        left = size + BLOCK_SIZE;
        spare = dropin_resize(NULL, left, 1);
    }
    left -= size;
    spare += size;
    return spare - size;
}

/* Neighbours mostly have the same text, and then compare by its address. */
static const char *lasting_text(size_t key, const char *text)
{
    const char *last = entry_count ? entries[entry_count - 1]->values[key].text : "";
    size_t size = strlen(text) + 1;

    return strcmp(text, last) == 0 ? last : memcpy(take_memory(size), text, size);
}

void job_order_add(const struct listed_job *row, size_t start)
{
    size_t length = out_length() - start;
    struct sort_entry *entry =
        take_memory(sizeof *entry + key_count * sizeof *entry->values + length);

    entry->position = row->position;
    entry->length = length;
    memcpy(entry->values + key_count, out_retract(start), length);
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i].is_text)
            entry->values[i].text = lasting_text(i, text_of(keys[i].letter, row->job));
        else
            entry->values[i].number = number_of(keys[i].letter, row->job);
    }
    if (entry_count == entry_room) {
        entry_room = 2 * entry_room + 64;
        entries = dropin_resize(entries, entry_room, sizeof *entries);
    }
    entries[entry_count++] = entry;
}

size_t job_order_print(void)
{
    if (entry_count)
        qsort(entries, entry_count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < entry_count; i++)
        out_bytes((const char *)(entries[i]->values + key_count), entries[i]->length);
    return entry_count;
}
