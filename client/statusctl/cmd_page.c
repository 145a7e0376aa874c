#include "client/statusctl/token.h"

static int64_t lifetime;

static const struct command_option options[] = {
    {"lifetime", 0, "TIME", "how long it is valid; default 1h", .duration_ms = &lifetime},
    {0},
};

static int run(struct strings arguments)
{
    (void)arguments;
    const PB(GetStatusResponse) *status = command_status();
    if (!*status->page_url)
        die(EXIT_CANNOT_TELL, "this proxy serves no page: start it with --http HOST:PORT");
    return token_print(lifetime, status->page_url);
}

COMMAND(.name = "page", .summary = "print a link that signs you in to the web page",
        .details = "The link holds a token: whoever has it sees the jobs that you see.\n",
        .examples = "  statusctl page --lifetime 8h\n", .options = options, .run = run);
