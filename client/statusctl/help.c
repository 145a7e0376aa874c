#include "client/statusctl/help.h"

#include <stdio.h>

static const char examples[] = "  sbatch job.sh | statusctl watch\n"
                               "  statusctl wait 1234 1235 && echo both succeeded\n"
                               "  statusctl list --me --state pending --json\n";

static const char environment[] =
    "  SLURM_STATUS_ADDRESS   unix:PATH or HOST:PORT; several, with commas, are tried in turn\n"
    "  SLURM_STATUS_CA        the CA of the proxy's certificate\n"
    "  SLURM_STATUS_TOKEN     a token from `statusctl token`\n"
    "  SLURM_STATUS_CERT      a client certificate, with SLURM_STATUS_KEY\n"
    "  SLURM_STATUS_CONFIG    the site file, instead of /etc/slurm-status/client.conf\n";

static const char exit_codes[] = "  0    fine; for watch and wait, every job succeeded\n"
                                 "  1    a job ended otherwise\n"
                                 "  2    usage\n"
                                 "  3    no such job\n"
                                 "  4    cannot tell now\n"
                                 "  124  --timeout ran out\n";

static void print_options(FILE *out, const struct command_option *option)
{
    for (; option && option->name; option++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        char name[64];
        snprintf(name, sizeof name, "%s %s", option->name, option->value ? option->value : "");
        fprintf(out, "  %-3s --%-20s %s\n", option->letter ? letter : "", name, option->help);
    }
}

static void print_command(FILE *out, const struct command *command,
                          const struct command_option *shared)
{
    fprintf(out, "Usage: statusctl %s [OPTION]...%s%s\n%c%s.\n", command->name,
            command->arguments ? " " : "", command->arguments ? command->arguments : "",
            *command->summary - 'a' + 'A', command->summary + 1);
    if (command->details)
        fprintf(out, "\n%s", command->details);
    if (command->options || shared)
        fputs("\nOptions:\n", out);
    print_options(out, command->options);
    print_options(out, shared);
    if (command->examples)
        fprintf(out, "\nExamples:\n%s", command->examples);
}

void help_command(const struct command *command, const struct command_option *shared)
{
    print_command(stdout, command, shared);
}

void help_overview(const struct command *const *commands, const struct command_option *shared)
{
    puts("Usage: statusctl COMMAND [OPTION]... [ID]...\n"
         "Ask slurm-statusd about Slurm jobs, without loading the controller.\n\nCommands:");
    for (; *commands; commands++)
        printf("  %-9s %s\n", (*commands)->name, (*commands)->summary);
    puts("\nOptions of every command:");
    print_options(stdout, shared);
    printf("\nExamples:\n%s\nEnvironment:\n%s\nExit codes:\n%s", examples, environment, exit_codes);
}

/* Writes roff that shows the bytes as they are. */
static ssize_t write_verbatim(void *unused, const char *text, size_t size)
{
    (void)unused;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\\')
            fputs("\\e", stdout);
        else if (text[i] == '\'')
            fputs("\\(aq", stdout);
        else if (text[i] == '-' || text[i] == '.')
            fputs(text[i] == '-' ? "\\-" : "\\&.", stdout);
        else
            putchar(text[i]);
    }
    return (ssize_t)size;
}

void help_manual(const struct command *const *commands, const struct command_option *shared)
{
    FILE *verbatim = must(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_verbatim}));
    setvbuf(verbatim, NULL, _IONBF, 0);
    puts(".TH STATUSCTL 1 \"\" \"slurm-status " SLURM_STATUS_VERSION "\" \"User Commands\"\n"
         ".SH NAME\nstatusctl \\- ask slurm-statusd about Slurm jobs\n"
         ".SH SYNOPSIS\n.B statusctl\n.I command\n.RI [ option ...]\n.RI [ id ...]\n"
         ".SH OPTIONS\n.nf");
    print_options(verbatim, shared);
    puts(".SH COMMANDS");
    for (; *commands; commands++) {
        printf(".SS %s\n.nf\n", (*commands)->name);
        print_command(verbatim, *commands, NULL);
    }
    puts(".SH ENVIRONMENT\n.nf");
    fputs(environment, verbatim);
    puts(".SH EXIT STATUS\n.nf");
    fputs(exit_codes, verbatim);
    puts(".SH SEE ALSO\n.BR slurm-status-client.conf (5),\n.BR squeue (1)");
    fclose(verbatim);
}
