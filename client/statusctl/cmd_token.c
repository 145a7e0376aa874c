#include "client/statusctl/output.h"
#include "client/statusctl/token.h"
#include "slurmstatus/v1/auth.pb-c.h"

static int64_t lifetime;

static const struct command_option options[] = {
    {"lifetime", 0, "TIME", "how long it is valid; default 1h", .duration_ms = &lifetime},
    {0},
};

int token_print(int64_t lifetime_ms, const char *page_url)
{
    PB(IssueTokenRequest) request = PB_INIT(ISSUE_TOKEN_REQUEST);
    int64_t seconds = (lifetime_ms + 999) / 1000;
    request.lifetime_seconds = seconds < UINT32_MAX ? (uint32_t)seconds : UINT32_MAX;
    const PB(IssueTokenResponse) *issued =
        command_call(NULL, SS_METHOD("AuthService", "IssueToken"), &request,
                     &PB_FN(issue_token_response__descriptor));
    const char *text =
        page_url ? format_text("%s#token=%s", page_url, issued->token) : issued->token;
    if (!common.json) {
        print_line("%s", text);
        return EXIT_FINE;
    }
    struct strbuf out = {0};
    pbjson_members(&out, issued, NULL);
    if (page_url) {
        strbuf_add(&out, ",\"url\":");
        pbjson_string(&out, text);
    }
    printf("{%.*s}\n", (int)out.size, out.data);
    return EXIT_FINE;
}

static int run(struct strings arguments)
{
    (void)arguments;
    return token_print(lifetime, NULL);
}

COMMAND(.name = "token", .summary = "print a short-lived, read-only token",
        .details = "It stands for you in browsers, containers and on machines without MUNGE.\n",
        .examples = "  export SLURM_STATUS_TOKEN=$(statusctl token --lifetime 8h)\n",
        .options = options, .run = run);
