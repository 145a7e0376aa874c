#include "client/dropin/hosts.h"

#include "client/dropin/dropin.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS_MAX 9
#define RANGE_MAX 65536

/* Advances `*at`. Returns -1 unless a number is there. */
static long read_number(const char **at)
{
    size_t digits = strspn(*at, "0123456789");
    long number = digits && digits <= DIGITS_MAX ? strtol(*at, NULL, 10) : -1;

    *at += digits;
    return number;
}

void hosts_each(const char *list, void (*visit)(const char *name, void *context), void *context)
{
    char name[HOST_NAME_MAX + DIGITS_MAX + 1];

    for (const char *at = list; *at; at += *at == ',') {
        size_t prefix = strcspn(at, "[,");

        if (prefix == 0 || prefix > HOST_NAME_MAX)
            dropin_pass_on("the host list `%s` is unusual", list);
        *(char *)mempcpy(name, at, prefix) = '\0';
        at += prefix;
        if (*at != '[') {
            visit(name, context);
            continue;
        }
        do {
            const char *start = ++at;
            long first = read_number(&at), last = first;
            int width = (int)(at - start);

            if (*at == '-') {
                at++;
                last = read_number(&at);
            }
            if (first < 0 || last < first || last - first > RANGE_MAX)
                dropin_pass_on("the host list `%s` is unusual", list);
            for (long number = first; number <= last; number++) {
                snprintf(name + prefix, sizeof name - prefix, "%0*ld", width, number);
                visit(name, context);
            }
        } while (*at == ',');
        if (*at++ != ']' || (*at && *at != ','))
            dropin_pass_on("the host list `%s` is unusual", list);
    }
}
