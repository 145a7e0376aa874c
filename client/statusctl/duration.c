#include "client/statusctl/duration.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LONGEST_MS 1e15

void skip_spaces(const char **at)
{
    static const char no_break[] = "\u00a0";
    while (isspace((unsigned char)**at) || strncmp(*at, no_break, strlen(no_break)) == 0)
        *at += **at == *no_break ? strlen(no_break) : 1;
}

/* The first unit whose name starts with these letters, so that none means seconds; else 0. */
static double unit_ms(const char *letters, size_t length)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {
        {"seconds", 1e3},  {"secs", 1e3},   {"minutes", 60e3}, {"mins", 60e3},         {"ms", 1},
        {"hours", 3600e3}, {"hrs", 3600e3}, {"days", 86400e3}, {"weeks", 7 * 86400e3},
    };
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strncasecmp(letters, units[i].name, length) == 0)
            return units[i].ms;
    return 0;
}

bool duration_take(const char **at, int64_t *ms)
{
    const char *rest = *at;
    double sum = 0;
    for (size_t digits; (digits = strspn(rest, "0123456789.")); skip_spaces(&rest)) {
        bool is_first = rest == *at;
        char *end;
        double number = strtod(rest, &end);
        if (end != rest + digits)
            return false;
        rest = end;
        skip_spaces(&rest);
        size_t letters = 0;
        while (isalpha((unsigned char)rest[letters]))
            letters++;
        bool stands_alone = is_first && !isdigit((unsigned char)*rest) && *rest != '.';
        double unit = letters || stands_alone ? unit_ms(rest, letters) : 0;
        if (unit == 0)
            return false;
        sum += number * unit;
        rest += letters;
    }
    if (rest == *at || !(sum <= LONGEST_MS))
        return false;
    /* 0 has a meaning of its own for most options. */
    *ms = sum > 0 && sum < 1 ? 1 : (int64_t)sum;
    *at = rest;
    return true;
}

bool duration_parse(const char *text, int64_t *ms)
{
    int64_t taken;
    skip_spaces(&text);
    if (!duration_take(&text, &taken) || *text)
        return false;
    *ms = taken;
    return true;
}
