#include "server/query/capacity/notation.h"

#include <string.h>

#define MAX_NESTING 32
#define MAX_HOSTS (1U << 20)

/* 1024 to the power of the suffix's place in `suffixes`, counted from 1. */
static double scale(char suffix, const char *suffixes)
{
    const char *found = suffix ? strchr(suffixes, g_ascii_toupper(suffix)) : NULL;
    return found ? (double)(UINT64_C(1) << (10 * (found - suffixes + 1))) : 1;
}

static uint64_t scaled_number(const char *text, const char *suffixes, const char **rest)
{
    char *end;
    double number = g_ascii_strtod(text, &end);
    double factor = scale(*end, suffixes);
    *rest = factor > 1 ? end + 1 : end;
    number *= factor;
    return number >= 0 && number < 0x1p62 ? (uint64_t)(number + 0.5) : 0;
}

static bool read_count(const char *word, uint64_t *count)
{
    const char *rest;
    if (!g_ascii_isdigit(*word))
        return false;
    uint64_t number = scaled_number(word, "KMGTP", &rest);
    if (!*rest)
        *count = number;
    return !*rest;
}

static const char *item_end(const char *at)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(",;", *at)); at++)
        depth += (*at == '(') - (*at == ')');
    return at;
}

bool counted_next(const char **list, struct counted *item)
{
    if (!**list)
        return false;
    const char *end = item_end(*list);
    char text[256];
    g_strlcpy(text, *list, MIN(sizeof text, (size_t)(end - *list) + 1));
    *list = *end ? end + 1 : end;

    char *untyped = strstr(text, ":(null)");
    if (untyped)
        memmove(untyped, untyped + 7, strlen(untyped + 7) + 1);
    text[strcspn(text, "(")] = '\0';
    bool prefixed = g_str_has_prefix(text, "gres:") || g_str_has_prefix(text, "gres/");
    char *words = prefixed ? text + 5 : text;
    const char *name = strsep(&words, ":=*");
    *item = (struct counted){.name = g_intern_string(name), .count = 1};
    while (words) {
        const char *word = strsep(&words, ":=*");
        bool is_count = !words && read_count(word, &item->count);
        if (!is_count && strcmp(word, "no_consume") != 0 && !item->type)
            item->type = g_intern_string(word);
    }
    return true;
}

uint64_t tres_count(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return scaled_number(at + length + 1, strcmp(name, "mem") == 0 ? "GTP" : "KMGTP", &at);
    }
    return 0;
}

static bool has_feature(const char *features, const char *name, size_t length)
{
    for (const char *at = features; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, name, length) == 0 && (at[length] == ',' || !at[length]))
            return true;
    }
    return false;
}

/* Slurm reads a constraint from left to right, with no precedence but that of brackets. */
static bool evaluate(const char **at, const char *features, int depth)
{
    bool result = true;
    char joiner = '&';
    while (**at && !strchr(")]", **at)) {
        bool term;
        if (strchr("([", **at)) {
            (*at)++;
            term = depth >= MAX_NESTING || evaluate(at, features, depth + 1);
            *at += **at != '\0';
        } else {
            bool negated = **at == '!';
            size_t length = strcspn(*at += negated, "&|,*()[]");
            term = has_feature(features, *at, length) != negated;
            *at += length;
        }
        if (**at == '*') {
            *at += 1 + strspn(*at + 1, "0123456789");
            term = true;
        }
        result = joiner == '|' ? result || term : result && term;
        if (**at && strchr("&|,", **at))
            joiner = *(*at)++;
    }
    return result;
}

bool features_match(const char *constraint, const char *features)
{
    return evaluate(&constraint, features, 0);
}

struct dependency dependency_parse(char *item)
{
    struct dependency dependency = {.failed = strstr(item, "(failed)") != NULL};
    item[strcspn(item, "(+")] = '\0';
    dependency.type = strsep(&item, ":");
    if (item && g_str_has_suffix(item, "_*"))
        item[strlen(item) - 2] = '\0';
    dependency.on = item ? item : "";
    return dependency;
}

uint64_t parameter_value(const char *list, const char *name, uint64_t fallback)
{
    size_t length = strlen(name);
    for (const char *at = list; at; at = strchr(at, ',')) {
        at += strspn(at, ", ");
        if (g_ascii_strncasecmp(at, name, length) == 0 && at[length] == '=')
            return g_ascii_strtoull(at + length + 1, NULL, 10);
    }
    return fallback;
}

struct expansion {
    GString *name;
    void (*visit)(const char *name, void *context);
    void *context;
    uint32_t left;
};

static void expand(struct expansion *expansion, const char *at, const char *end, int depth)
{
    const char *open = memchr(at, '[', end - at);
    const char *close = open && depth < MAX_NESTING ? memchr(open, ']', end - open) : NULL;
    g_string_append_len(expansion->name, at, (close ? open : end) - at);
    if (!close) {
        expansion->left--;
        expansion->visit(expansion->name->str, expansion->context);
        return;
    }
    size_t stem = expansion->name->len;
    for (const char *range = open + 1; range < close && g_ascii_isdigit(*range);) {
        char *rest;
        uint64_t first = g_ascii_strtoull(range, &rest, 10);
        int width = (int)(rest - range);
        uint64_t last = *rest == '-' ? g_ascii_strtoull(rest + 1, &rest, 10) : first;
        last = MIN(last, first + MAX_HOSTS);
        for (uint64_t n = first; n <= last && expansion->left; n++) {
            g_string_truncate(expansion->name, stem);
            g_string_append_printf(expansion->name, "%0*" G_GUINT64_FORMAT, width, n);
            expand(expansion, close + 1, end, depth + 1);
        }
        range = rest + 1;
    }
}

void hostlist_each(const char *list, void (*visit)(const char *name, void *context), void *context)
{
    if (!*list)
        return;
    if (!strpbrk(list, "[,")) {
        visit(list, context);
        return;
    }
    g_autoptr(GString) name = g_string_new(NULL);
    struct expansion expansion = {name, visit, context, MAX_HOSTS};
    while (*list && expansion.left) {
        const char *end = list;
        for (int depth = 0; *end && (depth > 0 || *end != ','); end++)
            depth += (*end == '[') - (*end == ']');
        g_string_truncate(name, 0);
        expand(&expansion, list, end, 0);
        list = *end ? end + 1 : end;
    }
}
