/* squeue's arguments and environment variables. */
#include "client/dropin/squeue.h"

#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_FORMAT "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define LONG_FORMAT "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
#define START_FORMAT "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
#define STATE_FORMAT "%.18i %.2t"

enum {
    HIDE = 256,
    LOCAL,
    ME,
    NO_CONVERT,
    ONLY_STATE,
    START,
    NOT_SERVED
};

/* Options that are not served are here so that an abbreviation is as ambiguous as in Slurm. */
static const struct option long_options[] = {
    {"account", required_argument, NULL, 'A'},
    {"accounts", required_argument, NULL, 'A'},
    {"all", no_argument, NULL, 'a'},
    {"array", no_argument, NULL, 'r'},
    {"array-unique", no_argument, NULL, NOT_SERVED},
    {"autocomplete", required_argument, NULL, NOT_SERVED},
    {"cluster", required_argument, NULL, 'M'},
    {"clusters", required_argument, NULL, 'M'},
    {"federation", no_argument, NULL, NOT_SERVED},
    {"format", required_argument, NULL, 'o'},
    {"Format", required_argument, NULL, 'O'},
    {"help", no_argument, NULL, NOT_SERVED},
    {"hide", no_argument, NULL, HIDE},
    {"jobs", optional_argument, NULL, 'j'},
    {"json", optional_argument, NULL, NOT_SERVED},
    {"licenses", required_argument, NULL, 'L'},
    {"local", no_argument, NULL, LOCAL},
    {"long", no_argument, NULL, 'l'},
    {"me", no_argument, NULL, ME},
    {"name", required_argument, NULL, 'n'},
    {"noconvert", no_argument, NULL, NO_CONVERT},
    {"nodelist", required_argument, NULL, 'w'},
    {"noheader", no_argument, NULL, 'h'},
    {"notme", no_argument, NULL, NOT_SERVED},
    {"only-job-state", no_argument, NULL, ONLY_STATE},
    {"partitions", required_argument, NULL, 'p'},
    {"priority", no_argument, NULL, NOT_SERVED},
    {"qos", required_argument, NULL, 'q'},
    {"reservation", required_argument, NULL, 'R'},
    {"running-over", required_argument, NULL, NOT_SERVED},
    {"sibling", no_argument, NULL, NOT_SERVED},
    {"sort", required_argument, NULL, 'S'},
    {"start", no_argument, NULL, START},
    {"states", required_argument, NULL, 't'},
    {"steps", optional_argument, NULL, NOT_SERVED},
    {"usage", no_argument, NULL, NOT_SERVED},
    {"user", required_argument, NULL, 'u'},
    {"users", required_argument, NULL, 'u'},
    {0},
};

struct parser {
    struct squeue_options options;
    bool start, jobs_may_follow;
};

static const char **text_option(struct squeue_options *options, int option)
{
    switch (option) {
    case 'A':
        return &options->accounts;
    case 'L':
        return &options->licenses;
    case 'M':
        return &options->clusters;
    case 'n':
        return &options->names;
    case 'O':
        return &options->long_format;
    case 'o':
        return &options->short_format;
    case 'p':
        return &options->partitions;
    case 'q':
        return &options->qos;
    case 'R':
        return &options->reservations;
    case 'S':
        return &options->sort;
    case 't':
        return &options->states;
    case 'u':
        return &options->users;
    case 'w':
        return &options->nodes;
    default:
        return NULL;
    }
}

static bool *switch_option(struct parser *parser, int option)
{
    switch (option) {
    case 'a':
    case 'p':
        return &parser->options.all_partitions;
    case 'h':
        return &parser->options.no_header;
    case 'l':
        return &parser->options.long_listing;
    case 'r':
        return &parser->options.each_task;
    case LOCAL:
        return &parser->options.local;
    case NO_CONVERT:
        return &parser->options.no_convert;
    case ONLY_STATE:
        return &parser->options.only_state;
    case START:
        return &parser->start;
    default:
        return NULL;
    }
}

/* False if the option is not served. */
static bool take_option(struct parser *parser, int option)
{
    const char **text = text_option(&parser->options, option);
    bool *flag = switch_option(parser, option);

    if (text)
        *text = optarg;
    if (flag)
        *flag = true;
    switch (option) {
    case 'j':
        /* Slurm would still check an earlier list. */
        if (parser->options.jobs)
            return false;
        parser->options.jobs = optarg;
        parser->jobs_may_follow = !optarg;
        return true;
    case 'r':
        parser->options.whole_ranges = true;
        return true;
    case HIDE:
        parser->options.all_partitions = false;
        return true;
    case ME:
        parser->options.users = dropin_format("%u", geteuid());
        return true;
    default:
        return text || flag;
    }
}

static void fall_back(const char **setting, const char *value)
{
    if (!*setting)
        *setting = value;
}

static void choose_format(struct squeue_options *options, bool start)
{
    if (!!options->short_format + !!options->long_format + options->long_listing > 1)
        dropin_pass_on("several formats are given");
    if (start && options->long_listing)
        dropin_pass_on("--start is given with --long");
    if (!options->short_format && !options->long_format && !options->long_listing && !start) {
        options->short_format = getenv("SQUEUE_FORMAT");
        options->long_format = options->short_format ? NULL : getenv("SQUEUE_FORMAT2");
    }
    if (options->long_format)
        return;
    if (start)
        fall_back(&options->short_format, START_FORMAT);
    if (options->long_listing)
        fall_back(&options->short_format, LONG_FORMAT);
    fall_back(&options->short_format, options->only_state ? STATE_FORMAT : DEFAULT_FORMAT);
}

static void read_environment(struct squeue_options *options)
{
    fall_back(&options->accounts, getenv("SQUEUE_ACCOUNT"));
    fall_back(&options->clusters, getenv("SLURM_CLUSTERS"));
    fall_back(&options->licenses, getenv("SQUEUE_LICENSES"));
    fall_back(&options->names, getenv("SQUEUE_NAMES"));
    fall_back(&options->qos, getenv("SQUEUE_QOS"));
    fall_back(&options->states, getenv("SQUEUE_STATES"));
    fall_back(&options->users, getenv("SQUEUE_USERS"));
    if (!options->partitions && getenv("SQUEUE_PARTITION")) {
        options->partitions = getenv("SQUEUE_PARTITION");
        options->all_partitions = true;
    }
}

struct squeue_options squeue_read_options(int argc, char **argv)
{
    static const char *const variables[] = {"SQUEUE_ACCOUNT",   "SQUEUE_ALL",
                                            "SQUEUE_ARRAY",     "SQUEUE_FORMAT",
                                            "SQUEUE_FORMAT2",   "SQUEUE_LICENSES",
                                            "SQUEUE_LOCAL",     "SQUEUE_NAMES",
                                            "SQUEUE_PARTITION", "SQUEUE_QOS",
                                            "SQUEUE_SORT",      "SQUEUE_STATES",
                                            "SQUEUE_USERS",     NULL};
    struct parser parser = {
        .options.all_partitions = getenv("SQUEUE_ALL") != NULL,
        .options.each_task = getenv("SQUEUE_ARRAY") != NULL,
        .options.local = getenv("SQUEUE_LOCAL") != NULL,
        .options.sort = getenv("SQUEUE_SORT"),
    };
    struct squeue_options *options = &parser.options;
    int option;

    dropin_check_environment("SQUEUE_", variables);
    while ((option = getopt_long(argc, argv, "A:ahj::L:lM:n:O:o:p:q:R:rS:t:u:w:", long_options,
                                 NULL)) != -1) {
        if (!take_option(&parser, option))
            dropin_pass_on("an option near `%s` is not served", argv[optind - (optind > 1)]);
    }
    if (parser.jobs_may_follow && optind < argc)
        options->jobs = argv[optind++];
    if (optind < argc)
        dropin_pass_on("`%s` is not an option", argv[optind]);

    choose_format(options, parser.start);
    read_environment(options);
    if (parser.start) {
        fall_back(&options->sort, "S");
        fall_back(&options->states, "PD");
    }
    if (options->only_state &&
        (options->jobs || options->users || options->names || options->accounts ||
         options->partitions || options->qos || options->reservations || options->licenses ||
         options->nodes || options->sort || getenv("SLURM_BITSTR_LEN")))
        dropin_pass_on("--only-job-state is given with a filter or an order");
    fall_back(&options->sort, options->only_state ? "t" : "P,t,-p");
    return *options;
}
