/* Finds the command, reads its options and runs it. */
#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "client/statusctl/command.h"
#include "client/statusctl/duration.h"
#include "client/statusctl/help.h"

#define MAX_COMMANDS 32
#define MAX_OPTIONS 64
#define LONG_ONLY 256

struct common_options common = {.max_age_ms = -1};
static bool wants_help;
static const struct command *commands[MAX_COMMANDS + 1];

static const struct command_option shared_options[] = {
    {"json", 0, NULL, "print one JSON object a line", .flag = &common.json},
    {"timeout", 0, "TIME", "give up after 90, 1.5s, 10m, 2h...", .duration_ms = &common.timeout_ms},
    {"cluster", 'M', "NAME", "ask this cluster's proxy", .text = &common.cluster},
    {"address", 0, "ADDRESS", "the proxy: unix:PATH or HOST:PORT", .text = &common.address},
    {"help", 'h', NULL, "show a command's options and examples", .flag = &wants_help},
    {0},
};

void command_register(const struct command *command)
{
    size_t at = 0;
    while (commands[at] && strcmp(commands[at]->name, command->name) < 0)
        at++;
    assert(!commands[MAX_COMMANDS - 1]);
    memmove(&commands[at + 1], &commands[at], (MAX_COMMANDS - at) * sizeof *commands);
    commands[at] = command;
}

struct parser {
    const struct command_option *options[MAX_OPTIONS];
    struct option names[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
    int count;
};

static void add_options(struct parser *parser, const struct command_option *option)
{
    for (; option && option->name; option++, parser->count++) {
        assert(parser->count < MAX_OPTIONS);
        parser->options[parser->count] = option;
        parser->names[parser->count] =
            (struct option){option->name, option->flag ? no_argument : required_argument, NULL,
                            option->letter ? option->letter : LONG_ONLY + parser->count};
        char *end = strchr(parser->letters, '\0');
        end[0] = option->letter;
        end[1] = option->letter && !option->flag ? ':' : '\0';
    }
}

static void apply(const struct command_option *option, char *value)
{
    if (option->flag) {
        *option->flag = true;
    } else if (option->text) {
        *option->text = value;
    } else if (option->list) {
        /* An empty shell variable must not widen a filter to everything. */
        if (!value[strspn(value, ", ")])
            die(EXIT_USAGE, "--%s is empty: give it a value, or leave it out", option->name);
        for (char *item; (item = strsep(&value, ","));)
            if (*(item += strspn(item, " ")))
                strings_add(option->list, item);
    } else if (!duration_parse(value, option->duration_ms)) {
        die(EXIT_USAGE, "--%s: '%s' is not a length of time: write 90, 200ms, 1.5s, 10m, 2h or 7d",
            option->name, value);
    }
}

/* Without a command, it stops at the first word. Returns what is not an option. */
static struct strings parse(const struct command *command, int argc, char **argv)
{
    struct parser parser = {0};
    snprintf(parser.letters, sizeof parser.letters, "%s", command ? ":" : "+:");
    add_options(&parser, command ? command->options : NULL);
    add_options(&parser, shared_options);
    optind = 0;
    for (int found; (found = getopt_long(argc, argv, parser.letters, parser.names, NULL)) != -1;) {
        char letter[] = {'-', (char)optopt, '\0'};
        const char *word = argv[optind - 1];
        if (found == ':')
            die(EXIT_USAGE, "%s needs a value", word);
        if (found == '?')
            die(EXIT_USAGE, "unknown option '%s': see `statusctl %s%s--help`",
                optopt && strncmp(word, "--", 2) != 0 ? letter : word, command ? command->name : "",
                command ? " " : "");
        for (int i = 0; i < parser.count; i++)
            if (parser.names[i].val == found)
                apply(parser.options[i], optarg);
    }
    return (struct strings){argv + optind, (size_t)(argc - optind)};
}

static int run(struct strings words)
{
    if (words.count && strcmp(words.items[0], "help") == 0) {
        wants_help = true;
        words = (struct strings){words.items + 1, words.count - 1};
    }
    if (!words.count && !wants_help)
        die(EXIT_USAGE, "give a command, such as get, list or watch: see `statusctl --help`");
    if (!words.count) {
        help_overview(commands, shared_options);
        return EXIT_FINE;
    }
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, words.items[0]) != 0)
        command++;
    if (!*command)
        die(EXIT_USAGE, "unknown command '%s': see `statusctl --help`", words.items[0]);
    struct strings arguments = parse(*command, (int)words.count, words.items);
    if (wants_help) {
        help_command(*command, shared_options);
        return EXIT_FINE;
    }
    if (arguments.count && !(*command)->arguments)
        die(EXIT_USAGE, "unexpected argument '%s': see `statusctl %s --help`", arguments.items[0],
            (*command)->name);
    return (*command)->run(arguments);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        puts("statusctl " SLURM_STATUS_VERSION);
    else if (argc == 2 && strcmp(argv[1], "--manual") == 0)
        help_manual(commands, shared_options);
    else
        finish(run(parse(NULL, argc, argv)));
    finish(EXIT_FINE);
}
