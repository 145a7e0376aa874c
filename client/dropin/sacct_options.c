/* sacct's command line and environment, as a request and a layout. */
#include "client/dropin/sacct.h"

#include "proto/job_id.h"
#include "proto/job_state.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_FORMAT "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
#define BRIEF_FORMAT "JobID,State,ExitCode"
#define DAY 86400

/* Longer windows are reports, not polls: they would hold up the proxy's one link to slurmdbd. */
#define LONGEST_WINDOW (8 * DAY)
#define LONGEST_WINDOW_OF_EVERYONE (DAY + 3600)
#define MOST_IDS 10000

enum {
    OPTION_OTHER = 256,
    OPTION_DELIMITER,
    OPTION_LOCAL,
    OPTION_NAME,
    OPTION_NOCONVERT,
    OPTION_UNITS,
};

/* Options that are passed on are listed too, so that an abbreviation means what it does to Slurm.
 */
static const struct option long_options[] = {
    {"accounts", required_argument, NULL, 'A'},
    {"allclusters", no_argument, NULL, OPTION_OTHER},
    {"allocations", no_argument, NULL, 'X'},
    {"allusers", no_argument, NULL, 'a'},
    {"array", no_argument, NULL, OPTION_OTHER},
    {"associations", no_argument, NULL, OPTION_OTHER},
    {"autocomplete", no_argument, NULL, OPTION_OTHER},
    {"batch-script", no_argument, NULL, OPTION_OTHER},
    {"brief", no_argument, NULL, 'b'},
    {"cluster", required_argument, NULL, 'M'},
    {"clusters", required_argument, NULL, 'M'},
    {"completion", no_argument, NULL, OPTION_OTHER},
    {"constraints", no_argument, NULL, OPTION_OTHER},
    {"delimiter", required_argument, NULL, OPTION_DELIMITER},
    {"duplicates", no_argument, NULL, 'D'},
    {"endtime", required_argument, NULL, 'E'},
    {"env-vars", no_argument, NULL, OPTION_OTHER},
    {"expand-patterns", no_argument, NULL, OPTION_OTHER},
    {"federation", no_argument, NULL, OPTION_OTHER},
    {"fields", required_argument, NULL, 'o'},
    {"file", no_argument, NULL, OPTION_OTHER},
    {"flags", no_argument, NULL, OPTION_OTHER},
    {"format", required_argument, NULL, 'o'},
    {"jobs", required_argument, NULL, 'j'},
    {"json", no_argument, NULL, OPTION_OTHER},
    {"local", no_argument, NULL, OPTION_LOCAL},
    {"long", no_argument, NULL, OPTION_OTHER},
    {"name", required_argument, NULL, OPTION_NAME},
    {"ncpus", no_argument, NULL, OPTION_OTHER},
    {"nnodes", no_argument, NULL, OPTION_OTHER},
    {"noconvert", no_argument, NULL, OPTION_NOCONVERT},
    {"nodelist", no_argument, NULL, OPTION_OTHER},
    {"noheader", no_argument, NULL, 'n'},
    {"parsable", no_argument, NULL, 'p'},
    {"parsable2", no_argument, NULL, 'P'},
    {"partition", required_argument, NULL, 'r'},
    {"starttime", required_argument, NULL, 'S'},
    {"state", required_argument, NULL, 's'},
    {"uid", required_argument, NULL, 'u'},
    {"units", required_argument, NULL, OPTION_UNITS},
    {"usage", no_argument, NULL, OPTION_OTHER},
    {"use-local-uid", no_argument, NULL, OPTION_OTHER},
    {"user", required_argument, NULL, 'u'},
    {0},
};

/* The options that only shape the request. */
struct choice {
    struct words jobs, names, users, accounts, partitions, states;
    const char *start, *end;
    bool all_users;
};

/* Slurm gives quotes, spaces and empty items in a list meanings of their own. */
static void add_list(struct words *words, const char *list)
{
    size_t length = strlen(list);
    if (length == 0 || length > 1000000 || list[0] == ',' || strstr(list, ",,") ||
        strpbrk(list, " \t\n\"'\\"))
        dropin_pass_on("the list \"%s\" is not a plain one", list);
    if (!word_is_ascii(list))
        dropin_pass_on("the list \"%s\" is not ASCII", list);
    words_split(words, list);
}

static bool read_relative_time(const char *text, int64_t now, int64_t *time)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"", 1},         {"second", 1},     {"seconds", 1},    {"minute", 60},
                 {"minutes", 60}, {"hour", 3600},    {"hours", 3600},   {"day", DAY},
                 {"days", DAY},   {"week", 7 * DAY}, {"weeks", 7 * DAY}};
    *time = now;
    if (!*text)
        return true;
    size_t digits = strspn(text + 1, "0123456789");
    if ((*text != '-' && *text != '+') || digits == 0 || digits > 8)
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(text + 1 + digits, units[i].name) == 0) {
            *time += strtol(text, NULL, 10) * units[i].seconds;
            return true;
        }
    }
    return false;
}

/* Only text that prints back the same is taken, which rules out dates that do not exist. */
static bool read_local_time(const char *text, int64_t now, int64_t *time)
{
    static const char *const forms[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d",
                                        "%H:%M:%S",          "%H:%M",          "today",
                                        "midnight"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct tm parts;
        localtime_r(&(time_t){now}, &parts);
        parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
        parts.tm_isdst = -1;
        const char *rest = strptime(text, forms[i], &parts);
        if (!rest || *rest)
            continue;
        *time = mktime(&parts);
        char printed[32];
        return strftime(printed, sizeof printed, forms[i], &parts) && strcmp(printed, text) == 0;
    }
    return false;
}

static int64_t read_time(const char *text, int64_t now)
{
    int64_t time;
    bool read = strncasecmp(text, "now", 3) == 0 ? read_relative_time(text + 3, now, &time)
                                                 : read_local_time(text, now, &time);
    if (!read || time <= 0 || time > INT32_MAX)
        dropin_pass_on("the time \"%s\" is not in a form that is served", text);
    return time;
}

/* The defaults are those of DEFAULT TIME WINDOW in sacct(1). */
static void choose_window(PB(GetAccountingRequest) *request, const struct choice *choice)
{
    int64_t now = time(NULL);
    if (choice->start)
        request->start_time = read_time(choice->start, now);
    else if (!request->n_ids)
        request->start_time = request->n_states ? now : read_time("today", now);
    if (choice->end)
        request->end_time = strcasecmp(choice->end, "now") == 0 ? 0 : read_time(choice->end, now);
    else if (request->n_states)
        request->end_time = request->start_time;

    int64_t end = request->end_time ? request->end_time : now;
    if (request->start_time > end || request->start_time > now)
        dropin_pass_on("the window starts after its end, or in the future");
    bool narrow = request->n_users || request->n_names;
    if (!request->n_ids &&
        end - request->start_time > (narrow ? LONGEST_WINDOW : LONGEST_WINDOW_OF_EVERYONE))
        dropin_pass_on("the window is long enough to be a report");
}

static PB(JobState) read_state(const char *text)
{
    PB(JobState) state = job_state_parse(text);
    if (!state)
        dropin_pass_on("the state \"%s\" is not served", text);
    return state;
}

static void choose_users(PB(GetAccountingRequest) *request, struct choice *choice)
{
    if (choice->all_users && choice->users.count)
        dropin_pass_on("--allusers and --user are both given");
    for (size_t i = 0; i < choice->users.count; i++) {
        char **user = &choice->users.items[i];
        const struct passwd *entry = word_as_user(*user);
        if (!entry)
            dropin_pass_on("there is no user \"%s\"", *user);
        *user = dropin_format("%u", entry->pw_uid);
    }
    if (!choice->users.count && !choice->all_users && !choice->jobs.count && getuid() != 0)
        words_split(&choice->users, dropin_format("%u", getuid()));
    request->users = choice->users.items;
    request->n_users = choice->users.count;
}

static bool is_step_name(const char *step)
{
    size_t digits = strspn(step, "0123456789");
    return strcmp(step, "batch") == 0 || strcmp(step, "extern") == 0 ||
           (digits > 0 && digits < 9 && !step[digits] && (*step != '0' || digits == 1));
}

static void choose_jobs(struct sacct_options *options, struct words *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        char *id = jobs->items[i], *dot = strchr(id, '.');
        if (dot) {
            *dot = '\0';
            if (!is_step_name(dot + 1))
                dropin_pass_on("the step \"%s\" is not served", dot + 1);
            words_split(&options->steps, dot + 1);
        }
        struct job_ref ref;
        if (strspn(id, "0123456789_+") != strlen(id) || *id == '0' || job_ref_parse(id, &ref))
            dropin_pass_on("the job id \"%s\" is not served", id);
    }
    if (options->steps.count && options->steps.count != jobs->count)
        dropin_pass_on("jobs are mixed with steps");
    if (jobs->count > MOST_IDS)
        dropin_pass_on("more than %d jobs are named", MOST_IDS);
    options->request.ids = jobs->items;
    options->request.n_ids = jobs->count;
}

static void make_request(struct sacct_options *options, struct choice *choice)
{
    PB(GetAccountingRequest) *request = &options->request;
    choose_jobs(options, &choice->jobs);
    choose_users(request, choice);
    request->names = choice->names.items;
    request->n_names = choice->names.count;
    request->accounts = choice->accounts.items;
    request->n_accounts = choice->accounts.count;
    request->partitions = choice->partitions.items;
    request->n_partitions = choice->partitions.count;
    request->states = dropin_alloc(choice->states.count + 1, sizeof *request->states);
    for (size_t i = 0; i < choice->states.count; i++)
        request->states[request->n_states++] = read_state(choice->states.items[i]);
    choose_window(request, choice);
}

static void read_environment(struct sacct_options *options)
{
    dropin_check_environment("SACCT_", (const char *const[]){"SACCT_FORMAT", "SACCT_LOCAL", NULL});
    if (getenv("SLURM_CLUSTERS") && !options->clusters)
        dropin_pass_on("SLURM_CLUSTERS is set");
    options->local |= getenv("SACCT_LOCAL") != NULL;
    const char *format = getenv("SACCT_FORMAT");
    if (options->brief)
        add_list(&options->format, BRIEF_FORMAT);
    if (!options->format.count)
        add_list(&options->format, format ? format : DEFAULT_FORMAT);
}

static void set_once(const char **value, const char *option)
{
    if (*value)
        dropin_pass_on("%s is given twice", option);
    *value = optarg;
}

static bool read_choice(struct choice *choice, int option)
{
    switch (option) {
    case 'a':
        choice->all_users = true;
        return true;
    case 'A':
        add_list(&choice->accounts, optarg);
        return true;
    case 'E':
        set_once(&choice->end, "--endtime");
        return true;
    case 'j':
        add_list(&choice->jobs, optarg);
        return true;
    case 'r':
        add_list(&choice->partitions, optarg);
        return true;
    case 's':
        add_list(&choice->states, optarg);
        return true;
    case 'S':
        set_once(&choice->start, "--starttime");
        return true;
    case 'u':
        add_list(&choice->users, optarg);
        return true;
    case OPTION_NAME:
        add_list(&choice->names, optarg);
        return true;
    default:
        return false;
    }
}

static bool read_layout(struct sacct_options *options, int option)
{
    switch (option) {
    case 'b':
        options->brief = true;
        return true;
    case 'D':
        options->request.all_runs = true;
        return true;
    case 'M':
        set_once(&options->clusters, "--clusters");
        return true;
    case 'n':
        options->no_header = true;
        return true;
    case 'o':
        add_list(&options->format, optarg);
        return true;
    case 'p':
        options->layout = SACCT_TERMINATED;
        return true;
    case 'P':
        options->layout = SACCT_DELIMITED;
        return true;
    case 'X':
        options->request.with_steps = false;
        return true;
    case OPTION_DELIMITER:
        options->delimiter = optarg;
        return *optarg;
    case OPTION_LOCAL:
        options->local = true;
        return true;
    case OPTION_NOCONVERT:
        options->no_convert = true;
        return true;
    case OPTION_UNITS:
        options->unit = (char)toupper(*optarg);
        return strlen(optarg) == 1 && strchr("KMGTP", options->unit);
    default:
        return false;
    }
}

void sacct_read_options(struct sacct_options *options, int argc, char **argv)
{
    *options = (struct sacct_options){.request = PB_INIT(GET_ACCOUNTING_REQUEST), .delimiter = "|"};
    options->request.with_steps = true;
    struct choice choice = {0};
    for (int option; (option = getopt_long(argc, argv, "aA:bDE:j:M:no:pPr:s:S:u:X", long_options,
                                           NULL)) >= 0;) {
        if (!read_choice(&choice, option) && !read_layout(options, option))
            dropin_pass_on("an option near \"%s\" is not served", argv[optind - 1]);
    }
    if (optind < argc)
        dropin_pass_on("the argument \"%s\" is not served", argv[optind]);
    read_environment(options);
    make_request(options, &choice);
}
