#include "server/settings.h"

#include "server/log.h"
#include "server/paths.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define GROUP "statusd"
#define EXIT_USAGE 2

static GPtrArray *all_settings(void)
{
    GPtrArray *all = g_ptr_array_new();
    for (const struct module *const *module = modules(); *module; module++)
        for (const struct setting *each = (*module)->settings; each && each->name; each++)
            g_ptr_array_add(all, (void *)each);
    return all;
}

static bool parse_duration(const char *text, usec_t *duration)
{
    static const struct {
        const char *name;
        usec_t length;
    } units[] = {{"ms", MSEC},
                 {"s", SECOND},
                 {"m", 60 * SECOND},
                 {"h", 3600 * SECOND},
                 {"d", 86400 * SECOND}};
    char *unit;
    double count = g_ascii_strtod(text, &unit);
    if (unit == text || !(count >= 0 && count < 1e8))
        return false;
    unit += strspn(unit, " \t");
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_ascii_strcasecmp(unit, units[i].name) == 0 || (count == 0 && !*unit)) {
            *duration = (usec_t)(count * (double)units[i].length);
            return true;
        }
    }
    return false;
}

static bool set_switch(bool *value, const char *text, GError **error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return fail(error, "'%s' is neither true nor false", text);
}

/* Settings last as long as the process, so their text is interned rather than freed. */
static char **intern_list(const char *text)
{
    static GPtrArray *lists;
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    char **list = g_new0(char *, g_strv_length(items) + 1);
    size_t count = 0;
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            list[count++] = (char *)g_intern_string(*item);
    if (!lists)
        lists = g_ptr_array_new();
    g_ptr_array_add(lists, (void *)list);
    return count ? list : NULL;
}

static bool set(const struct setting *setting, const char *text, GError **error)
{
    int64_t max = setting->max ? setting->max : INT64_MAX;
    usec_t duration;
    switch (setting->type) {
    case SETTING_TEXT:
        *(const char **)setting->value = *text ? g_intern_string(text) : NULL;
        return true;
    case SETTING_LIST:
        *(char ***)setting->value = intern_list(text);
        return true;
    case SETTING_SWITCH:
        return set_switch(setting->value, text, error);
    case SETTING_COUNT:
        return g_ascii_string_to_signed(text, 10, setting->min, max, setting->value, NULL) ||
               fail(error, "'%s' is not a whole number from %" PRId64 " to %" PRId64, text,
                    setting->min, max);
    case SETTING_DURATION:
        if (!parse_duration(text, &duration))
            return fail(error, "'%s' is not a duration such as 500ms, 2s, 5m, 12h or 30d", text);
        if (duration < setting->min || duration > max)
            return fail(error, "%s is not between %gs and %gs", text, (double)setting->min / SECOND,
                        (double)max / SECOND);
        *(usec_t *)setting->value = duration;
        return true;
    }
    return false;
}

/* Drops a trailing comment, stray spaces, and quotes around the whole value. */
static char *bare_value(char *value)
{
    for (char *mark = strchr(value, '#'); mark; mark = strchr(mark + 1, '#'))
        if (mark == value || g_ascii_isspace(mark[-1]))
            *mark = '\0';
    size_t length = strlen(g_strstrip(value));
    if (length < 2 || value[0] != value[length - 1] || !strchr("\"'", value[0]))
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static bool apply_key(GKeyFile *file, const char *group, const char *key, GError **error)
{
    g_autoptr(GPtrArray) settings = all_settings();
    g_autofree char *name = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');
    g_autofree char *value = g_key_file_get_value(file, group, key, NULL);
    for (guint i = 0; i < settings->len && value; i++) {
        const struct setting *setting = settings->pdata[i];
        if (strcmp(setting->name, name) != 0)
            continue;
        if (set(setting, bare_value(value), error))
            return true;
        g_prefix_error(error, "%s: ", key);
        return false;
    }
    return fail(error, "unknown key '%s'; the keys are the flags in slurm-statusd --help", key);
}

bool settings_apply_file(const char *text, size_t length, GError **error)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0) {
        text += strlen(mark);
        length -= strlen(mark);
    }
    if (!g_utf8_validate_len(text, length, NULL))
        return fail(error, "it is not UTF-8 text; save it as UTF-8");
    /* With this in front, the file's own group header is optional. */
    g_autofree char *whole = g_strdup_printf("[" GROUP "]\n%.*s\n", (int)length, text);
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_data(file, whole, strlen(whole), G_KEY_FILE_NONE, error))
        return false;
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    for (char **group = groups; *group; group++) {
        if (g_ascii_strcasecmp(*group, GROUP) != 0)
            return fail(error, "unknown section [%s]; all keys go under [" GROUP "]", *group);
        g_auto(GStrv) keys = g_key_file_get_keys(file, *group, NULL, NULL);
        for (char **key = keys; *key; key++)
            if (!apply_key(file, *group, *key, error))
                return false;
    }
    return true;
}

static bool apply_path(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, error))
        return false;
    if (settings_apply_file(text, length, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

static void print_flag(const char *name, const char *placeholder, const char *help)
{
    printf("  --%s%s%s\n      %s\n", name, placeholder ? " " : "", placeholder ? placeholder : "",
           help);
}

static void print_help(const GPtrArray *settings)
{
    puts("Usage: slurm-statusd [FLAG]...\n"
         "Serves the status of Slurm jobs from a cache, as the only caller of slurmctld and\n"
         "slurmdbd. Runs in the foreground. Each flag is also a key of the config file.\n");
    print_flag("config", "FILE", "Read keys from FILE (default: " SITE_CONFIG ")");
    for (guint i = 0; i < settings->len; i++) {
        const struct setting *setting = settings->pdata[i];
        print_flag(setting->name, setting->placeholder, setting->help);
    }
    print_flag("help", NULL, "Print this");
    print_flag("version", NULL, "Print the version");
    puts("\nExamples:\n"
         "  slurm-statusd                            on the default unix socket\n"
         "  slurm-statusd --listen 0.0.0.0:7443      also over TLS\n"
         "  slurm-statusd --check                    test the set-up");
}

enum {
    FLAG_CONFIG = 256,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_SETTINGS
};

static struct option *describe_flags(const GPtrArray *settings)
{
    struct option *flags = g_new0(struct option, settings->len + 4);
    flags[0] = (struct option){"config", required_argument, NULL, FLAG_CONFIG};
    flags[1] = (struct option){"help", no_argument, NULL, FLAG_HELP};
    flags[2] = (struct option){"version", no_argument, NULL, FLAG_VERSION};
    for (guint i = 0; i < settings->len; i++) {
        const struct setting *setting = settings->pdata[i];
        int argument = setting->type == SETTING_SWITCH ? optional_argument : required_argument;
        flags[i + 3] = (struct option){setting->name, argument, NULL, FLAG_SETTINGS + (int)i};
    }
    return flags;
}

static int refuse(const GError *error)
{
    log_error("%s", error->message);
    return EXIT_USAGE;
}

int settings_read(int argc, char **argv)
{
    g_autoptr(GPtrArray) settings = all_settings();
    g_autofree struct option *flags = describe_flags(settings);
    g_autofree const char **given = g_new0(const char *, settings->len);
    g_autoptr(GError) error = NULL;
    const char *config = NULL;
    opterr = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == FLAG_HELP || flag == 'h') {
            print_help(settings);
            return 0;
        }
        if (flag == FLAG_VERSION) {
            puts("slurm-statusd " SLURM_STATUS_VERSION);
            return 0;
        }
        if (flag == FLAG_CONFIG) {
            config = optarg;
        } else if (flag >= FLAG_SETTINGS) {
            given[flag - FLAG_SETTINGS] = optarg ? optarg : "true";
        } else {
            fail(&error,
                 flag == ':' ? "%s needs a value; see --help" : "unknown flag %s; see --help",
                 argv[optind - 1]);
            return refuse(error);
        }
    }
    if (optind < argc) {
        fail(&error, "unexpected argument '%s'; see --help", argv[optind]);
        return refuse(error);
    }
    /* The site's file is for the site's proxy, not for one that a user starts. */
    if (!config && access(SITE_CONFIG, F_OK) == 0 &&
        (geteuid() == 0 || access(SITE_STATE_DIR, W_OK) == 0))
        config = SITE_CONFIG;
    if (config && !apply_path(config, &error))
        return refuse(error);
    for (guint i = 0; i < settings->len; i++) {
        const struct setting *setting = settings->pdata[i];
        if (given[i] && !set(setting, given[i], &error)) {
            g_prefix_error(&error, "--%s: ", setting->name);
            return refuse(error);
        }
    }
    return -1;
}
