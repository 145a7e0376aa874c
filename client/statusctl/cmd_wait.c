#include "client/statusctl/follow.h"

static bool quiet;

static const struct command_option options[] = {
    FIELDS_OPTION,
    {"quiet", 'q', NULL, "print no endings", .flag = &quiet},
    {0},
};

static int run(struct strings arguments)
{
    return follow(command_ids(arguments), NULL, quiet ? FOLLOW_QUIETLY : FOLLOW_ENDINGS);
}

COMMAND(.name = "wait", .arguments = "ID...", .summary = "wait until jobs are final",
        .details = "Prints each ending; the exit code is 0 only if every job succeeded. It waits\n"
                   "through requeues, and through outages of Slurm or the proxy.\n",
        .examples = "  statusctl wait $(sbatch --parsable job.sh) && ./next-step\n"
                    "  statusctl wait --timeout 2h --json < ids.txt\n",
        .options = options, .run = run);
