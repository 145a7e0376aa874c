/* Job ids as people and sbatch write them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/site.h"
#include "client/statusctl/command.h"
#include "client/statusctl/output.h"

#define INPUT_LIMIT (64 << 20)

/* Commas between brackets belong to the id. */
static size_t word_length(const char *text)
{
    bool in_brackets = false;
    size_t length = 0;
    for (; text[length] && !strchr(" \t\r", text[length]); length++) {
        if (text[length] == ',' && !in_brackets)
            break;
        in_brackets = text[length] == '[' || (in_brackets && text[length] != ']');
    }
    return length;
}

static void add_line(struct strings *ids, char *line)
{
    char cluster[256];
    int number_from = 0, number_to = 0, end = 0;
    if (sscanf(line, " Submitted batch job %n%*[0-9]%n on cluster %255s%n", &number_from,
               &number_to, cluster, &end) == 1) {
        line = format_text("%.*s;%s%s", number_to - number_from, line + number_from, cluster,
                           line + end);
    } else if (number_to) {
        line += number_from;
    } else if (strncmp(line, "sbatch: ", 8) == 0) {
        complain("%s", line);
        return;
    }
    while (*(line += strspn(line, " \t\r,"))) {
        size_t length = word_length(line);
        char *id = must(strndup(line, length));
        line += length;
        /* No id has such bytes, and the answer repeats it. */
        for (char *at = id; *at; at++)
            if (*at < ' ' || *at > '~')
                *at = '?';
        strings_add(ids, id);
    }
}

static void add_text(struct strings *ids, char *text)
{
    ss_blank_invisibles(text);
    for (char *line; (line = strsep(&text, "\r\n"));)
        add_line(ids, line);
}

static void add_input(struct strings *ids)
{
    char *text = must(malloc(INPUT_LIMIT + 1));
    size_t size = fread(text, 1, INPUT_LIMIT, stdin);
    if (ferror(stdin))
        die(EXIT_USAGE, "cannot read ids from standard input: %m");
    if (memchr(text, '\0', size))
        die(EXIT_USAGE, "standard input is not UTF-8 text (UTF-16?): save the ids as UTF-8");
    if (size == INPUT_LIMIT)
        die(EXIT_USAGE, "standard input is over %d MiB: give fewer ids", INPUT_LIMIT >> 20);
    text[size] = '\0';
    add_text(ids, text);
    free(text);
}

struct strings command_ids(struct strings arguments)
{
    /* An unquoted $(sbatch job.sh) arrives as several arguments. */
    char *joined = NULL;
    size_t size = 0;
    FILE *text = must(open_memstream(&joined, &size));
    bool wants_input = !arguments.count && !isatty(STDIN_FILENO);
    for (size_t i = 0; i < arguments.count; i++) {
        if (strcmp(arguments.items[i], "-") == 0)
            wants_input = true;
        else
            fprintf(text, "%c%s", strcmp(arguments.items[i], "Submitted") ? ' ' : '\n',
                    arguments.items[i]);
    }
    fclose(text);
    struct strings ids = {0};
    add_text(&ids, must(joined));
    if (wants_input)
        add_input(&ids);
    if (!ids.count)
        die(EXIT_USAGE, "no job id: give some as arguments or on standard input, as in 123, 123_4");
    return ids;
}
