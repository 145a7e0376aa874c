#include "client/statusctl/job_output.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "client/statusctl/table.h"

struct job_options job_options;

static struct pbjson_fields chosen;
static struct table *table;

PB(JobFilter) *job_filter(void)
{
    static PB(JobFilter) filter = PB_INIT(JOB_FILTER);
    const struct job_options *given = &job_options;
    filter.mine = given->mine;
    filter.all_partitions = given->all_partitions;
    filter.users = given->users.items;
    filter.n_users = given->users.count;
    filter.accounts = given->accounts.items;
    filter.n_accounts = given->accounts.count;
    filter.partitions = given->partitions.items;
    filter.n_partitions = given->partitions.count;
    filter.names = given->names.items;
    filter.n_names = given->names.count;
    struct slurmstatus_error error;
    if (ss_filter_states(&filter, (const char *const *)given->states.items, given->states.count,
                         &error) < 0)
        die_of(&error);
    return PB_FN(job_filter__get_packed_size)(&filter) ? &filter : NULL;
}

struct strings job_fields(void)
{
    struct strings *names = &job_options.fields;
    const ProtobufCMessageDescriptor *type = &PB_FN(job__descriptor);
    const char *unknown = pbjson_fields_choose(&chosen, names->items, names->count);
    if (unknown)
        die(EXIT_USAGE, "jobs have no field '%s': see them all with --json --fields '*'", unknown);
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], "*") != 0)
            continue;
        names->count = 0;
        for (unsigned field = 0; field < type->n_fields; field++)
            strings_add(names, (char *)type->fields[field].name);
        break;
    }
    if (names->count > type->n_fields)
        die(EXIT_USAGE, "--fields names more fields than a job has: give each once");
    return *names;
}

const char *job_label(const PB(JobResult) *result)
{
    return !result->job || strchr(result->key, ';') ? result->key : result->job->id;
}

static void put_counts(struct strbuf *text, const PB(Job) *job)
{
    for (size_t i = 0; i < job->n_counts; i++) {
        strbuf_add(text, i ? ", " : "");
        strbuf_add_integer(text, job->counts[i]->count);
        size_t from = text->size;
        strbuf_add(text, " ");
        strbuf_add(text, job_state_name(job->counts[i]->state));
        for (; from < text->size; from++)
            text->data[from] = (char)tolower((unsigned char)text->data[from]);
    }
}

static void put_part(struct strbuf *text, const char *part, int64_t number)
{
    if (!*part)
        return;
    strbuf_add(text, text->size ? ", " : "");
    strbuf_add(text, part);
    if (number)
        strbuf_add_integer(text, number);
}

const char *job_detail(const PB(JobResult) *result)
{
    static struct strbuf text;
    const PB(Job) *job = result->job;
    if (*result->message || !job)
        return result->message;
    text.size = 0;
    put_counts(&text, job);
    for (size_t i = 0; i < job->n_flags; i++)
        put_part(&text, job->flags[i], 0);
    put_part(&text, job->signal ? "signal " : "", job->signal);
    put_part(&text, job->exit_code ? "exit code " : "", job->exit_code);
    if (!job->signal && !job->exit_code)
        put_part(&text, job->reason, 0);
    put_part(&text, job->restarts ? "restart " : "", job->restarts);
    put_part(&text, job->state == PB_ENUM(JOB_STATE, RUNNING) ? job->nodes : "", 0);
    return strbuf_text(&text);
}

void job_print_json(const PB(JobResult) *result, const PB(Freshness) *freshness,
                    const struct strbuf *extra)
{
    static struct strbuf out;
    out.size = 0;
    strbuf_add(&out, "{");
    pbjson_members(&out, result, job_options.fields.count ? &chosen : NULL);
    strbuf_add(&out, ",\"age_ms\":");
    strbuf_add_integer(&out, freshness->age_ms);
    strbuf_add(&out, freshness->stale ? ",\"stale\":true" : ",\"stale\":false");
    fwrite_unlocked(out.data, 1, out.size, stdout);
    if (extra && extra->size)
        fwrite_unlocked(extra->data, 1, extra->size, stdout);
    fputs_unlocked("}\n", stdout);
}

static struct table *new_table(void)
{
    if (!job_options.fields.count)
        return table_new("ID\tSTATE\tNAME\tUSER\tPARTITION\t>ELAPSED\tDETAIL");
    struct strbuf headings = {0};
    for (size_t i = 0; i < job_options.fields.count; i++) {
        strbuf_add(&headings, i ? "\t" : "");
        strbuf_add(&headings, job_options.fields.items[i]);
    }
    for (size_t i = 0; i < headings.size; i++)
        headings.data[i] = (char)toupper((unsigned char)headings.data[i]);
    return table_new(strbuf_text(&headings));
}

static void add_field(const PB(Job) *job, const char *name)
{
    static struct strbuf text;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(job->base.descriptor, name);
    const void *value = (const char *)job + field->offset;
    bool is_single = field->label != PROTOBUF_C_LABEL_REPEATED;
    const char *suffix = strrchr(name, '_');
    text.size = 0;
    if (is_single && field->type == PROTOBUF_C_TYPE_STRING)
        strbuf_add(&text, *(char *const *)value);
    else if (is_single && field->type == PROTOBUF_C_TYPE_ENUM)
        strbuf_add(&text, pb_enum_name(field->descriptor, *(const int *)value));
    else if (is_single && field->type == PROTOBUF_C_TYPE_INT64 && suffix &&
             !strcmp(suffix, "_time"))
        strbuf_add(&text, format_time(*(const int64_t *)value).text);
    else if (is_single || field->type != PROTOBUF_C_TYPE_MESSAGE || value != &job->counts)
        pbjson_field(&text, job, field);
    else
        put_counts(&text, job);
    table_cell(table, "%s", strbuf_text(&text));
}

void job_table_add(const PB(JobResult) *result)
{
    const PB(Job) *job = result->job;
    if (!job)
        return;
    table = table ? table : new_table();
    for (size_t i = 0; i < job_options.fields.count; i++)
        add_field(job, job_options.fields.items[i]);
    if (!job_options.fields.count) {
        table_cell(table, "%s", job_label(result));
        table_cell(table, "%s", job_state_name(job->state));
        table_cell(table, "%s", job->name);
        table_cell(table, "%s", job->user);
        table_cell(table, "%s", job->partition);
        table_cell(table, "%s", format_elapsed(job->start_time, job->end_time).text);
        table_cell(table, "%s", job_detail(result));
    }
    for (size_t i = 0; i < result->n_parts; i++)
        job_table_add(result->parts[i]);
}

void job_table_print(void)
{
    if (table && job_options.no_header)
        table_print_rows(table);
    else if (table)
        table_print(table);
    table = NULL;
}

void job_note_staleness(const PB(Freshness) *freshness)
{
    static bool noted;
    if (noted || !*freshness->controller_error)
        return;
    noted = true;
    complain("Slurm is unreachable (%s); states are up to %u s old", freshness->controller_error,
             freshness->age_ms / 1000 + 1);
}

int job_exit_code(const PB(JobResult) *result, bool judge)
{
    switch (result->outcome) {
    case PB_ENUM(OUTCOME, INVALID):
        return EXIT_USAGE;
    case PB_ENUM(OUTCOME, NOT_FOUND):
        return EXIT_NO_SUCH_JOB;
    case PB_ENUM(OUTCOME, LOST):
        return judge ? EXIT_JOB_FAILED : EXIT_FINE;
    case PB_ENUM(OUTCOME, FOUND):
        return judge && !(result->job && result->job->state == PB_ENUM(JOB_STATE, COMPLETED))
                   ? EXIT_JOB_FAILED
                   : EXIT_FINE;
    default:
        return EXIT_CANNOT_TELL;
    }
}

int worse_exit_code(int a, int b)
{
    return a == EXIT_USAGE || b == EXIT_USAGE ? EXIT_USAGE : a > b ? a : b;
}
