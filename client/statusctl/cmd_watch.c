#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/statusctl/follow.h"

static bool in_lines;

static const struct command_option options[] = {
    FILTER_OPTIONS,
    FIELDS_OPTION,
    {"lines", 0, NULL, "print a line for each change on a terminal too", .flag = &in_lines},
    {0},
};

static int run(struct strings arguments)
{
    PB(JobFilter) *filter = job_filter();
    struct strings ids = filter && !arguments.count ? arguments : command_ids(arguments);
    const char *terminal = getenv("TERM");
    bool is_live = !in_lines && !common.json && isatty(STDOUT_FILENO) &&
                   !(terminal && strcmp(terminal, "dumb") == 0);
    return follow(ids, filter, is_live ? FOLLOW_LIVE : FOLLOW_CHANGES);
}

COMMAND(.name = "watch", .arguments = "[ID]...", .summary = "follow jobs as they change",
        .details =
            "Shows a live view on a terminal, and a line for each change in a pipe. It ends\n"
            "when every id is final, with exit code 0 only if all succeeded. With a filter\n"
            "it also follows jobs submitted later, and runs until it is stopped.\n",
        .examples = "  sbatch --array=1-100 job.sh | statusctl watch\n"
                    "  statusctl watch --me --json\n",
        .options = options, .run = run);
