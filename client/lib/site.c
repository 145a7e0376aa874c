#include "client/lib/site.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/lib/rpc.h"

static const char default_path[] = "/etc/slurm-status/client.conf";

const char *ss_env(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

const char *ss_site_path(void)
{
    const char *chosen = ss_env("SLURM_STATUS_CONFIG");
    return chosen ? chosen : default_path;
}

char *ss_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

void ss_blank_invisibles(char *text)
{
    static const char *const invisibles[] = {"\ufeff", "\u00a0"};
    for (size_t i = 0; i < sizeof invisibles / sizeof *invisibles; i++)
        for (char *at = text; (at = strstr(at, invisibles[i]));)
            memset(at, ' ', strlen(invisibles[i]));
}

/* A relative `name` is taken from the folder of the file that mentions it. */
static void path_beside(const char *file, const char *name, char path[PATH_MAX])
{
    const char *slash = strrchr(file, '/');
    int folder = slash && *name != '/' ? (int)(slash + 1 - file) : 0;
    snprintf(path, PATH_MAX, "%.*s%s", folder, file, name);
}

static const char *start_section(struct ss_site *first, struct ss_site **last, char *line)
{
    char *close = strchr(line, ']');
    if (!close || close[1])
        return "write a section as [cluster-name]";
    *close = '\0';
    char *name = ss_trim(line + 1);
    if (!*name)
        return "write a section as [cluster-name]";
    for (const struct ss_site *site = first->next; site; site = site->next)
        if (strcasecmp(site->cluster, name) == 0)
            return "this cluster has a section already: merge the two";
    struct ss_site *site = calloc(1, sizeof *site);
    if (!site)
        return "out of memory";
    *last = (*last)->next = site;
    site->cluster = strdup(name);
    return site->cluster ? NULL : "out of memory";
}

static const char *set_key(struct ss_site *site, const char *file, char *line)
{
    char *equals = strchr(line, '=');
    if (!equals)
        return "write a setting as key = value";
    *equals = '\0';
    const char *key = ss_trim(line);
    char *value = ss_trim(equals + 1);
    size_t length = strlen(value);
    if (length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value) {
        value[length - 1] = '\0';
        value++;
    }
    const struct {
        const char *key;
        char **value;
        bool is_path;
    } keys[] = {
        {"cluster", &site->cluster, false},
        {"address", &site->address, false},
        {"ca", &site->ca, true},
        {"cert", &site->cert, true},
        {"key", &site->key, true},
        {"slurm_conf", &site->slurm_conf, true},
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (strcasecmp(key, keys[i].key) != 0)
            continue;
        if (*keys[i].value)
            return "this key is set already: keep one";
        if (!*value)
            return NULL;
        char path[PATH_MAX];
        path_beside(file, value, path);
        *keys[i].value = strdup(keys[i].is_path ? path : value);
        return *keys[i].value ? NULL : "out of memory";
    }
    return "unknown key: use address, ca, cert, key, cluster or slurm_conf";
}

static void cut_comment(char *line)
{
    for (char *at = line; (at = strchr(at, '#')); at++)
        if (at == line || isspace((unsigned char)at[-1])) {
            *at = '\0';
            return;
        }
}

/* Takes a line that ends in LF, CR LF or CR off `*rest`, which becomes NULL after the last. */
static char *take_line(char **rest)
{
    char *end = *rest + strcspn(*rest, "\r\n");
    bool has_both = end[0] == '\r' && end[1] == '\n';
    char *line = strsep(rest, "\r\n");
    if (has_both)
        ++*rest;
    return line;
}

static int parse(struct ss_site *first, char *text, const char *path,
                 struct slurmstatus_error *error)
{
    struct ss_site *last = first;
    ss_blank_invisibles(text);
    for (unsigned number = 1; text; number++) {
        char *line = take_line(&text);
        cut_comment(line);
        line = ss_trim(line);
        if (!*line)
            continue;
        char shown[64];
        snprintf(shown, sizeof shown, "%s", line);
        const char *problem =
            *line == '[' ? start_section(first, &last, line) : set_key(last, path, line);
        if (problem)
            return ss_fail(error, SLURMSTATUS_INVALID, "%s:%u: '%s': %s", path, number, shown,
                           problem);
    }
    for (const struct ss_site *site = first->next; site; site = site->next)
        if (!site->address)
            return ss_fail(error, SLURMSTATUS_INVALID, "%s: [%s] needs a line address = HOST:PORT",
                           path, site->cluster);
    return 0;
}

static int read_file(struct ss_site *first, FILE *file, const char *path,
                     struct slurmstatus_error *error)
{
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = getdelim(&text, &capacity, '\0', file);
    int result = 0;
    if (length > 0 && strlen(text) != (size_t)length)
        result =
            ss_fail(error, SLURMSTATUS_INVALID, "%s is not UTF-8 text: save it as UTF-8", path);
    else if (!feof(file))
        result = ss_fail(error, SLURMSTATUS_INVALID, "cannot read %s: %m", path);
    else if (length > 0)
        result = parse(first, text, path, error);
    free(text);
    return result;
}

struct ss_site *ss_site_read(struct slurmstatus_error *error)
{
    const char *path = ss_site_path();
    FILE *file = fopen(path, "re");
    if (!file && (path != default_path || errno != ENOENT)) {
        ss_fail(error, SLURMSTATUS_INVALID,
                "cannot read the site file %s: %m; SLURM_STATUS_CONFIG names another", path);
        return NULL;
    }
    struct ss_site *site = calloc(1, sizeof *site);
    if (!site) {
        ss_fail(error, SLURMSTATUS_INTERNAL, "out of memory");
    } else if (file && read_file(site, file, path, error) < 0) {
        ss_site_free(site);
        site = NULL;
    }
    if (file)
        fclose(file);
    return site;
}

void ss_site_free(struct ss_site *site)
{
    for (struct ss_site *next; site; site = next) {
        next = site->next;
        free(site->cluster);
        free(site->address);
        free(site->ca);
        free(site->cert);
        free(site->key);
        free(site->slurm_conf);
        free(site);
    }
}

static bool find_value(const char *path, const char *key, char *value, size_t size, int depth)
{
    FILE *file = depth ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool found = false;
    char *buffer = NULL;
    size_t capacity = 0;
    while (!found && getline(&buffer, &capacity, file) > 0) {
        buffer[strcspn(buffer, "#")] = '\0';
        char *line = ss_trim(buffer);
        if (strncasecmp(line, "include", 7) == 0 && isspace((unsigned char)line[7])) {
            char included[PATH_MAX];
            path_beside(path, ss_trim(line + 7), included);
            found = find_value(included, key, value, size, depth - 1);
        } else if (strncasecmp(line, key, strlen(key)) == 0) {
            line = ss_trim(line + strlen(key));
            found = *line == '=';
            if (found) {
                line += strspn(line, "= \t\"");
                snprintf(value, size, "%.*s", (int)strcspn(line, " \t\""), line);
            }
        }
    }
    free(buffer);
    fclose(file);
    return found;
}

bool ss_slurm_conf_value(const char *path, const char *key, char *value, size_t size)
{
    const int include_depth = 4;
    return find_value(path, key, value, size, include_depth);
}
