#include "server/http/exposition.h"

#define PREFIX "slurm_status_"

void expose_family(struct exposition *out, const char *name, const char *type, const char *help)
{
    out->family = name;
    g_string_append_printf(out->text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name,
                           help, name, type);
}

static void append_escaped(GString *text, const char *value)
{
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value == '\n' ? 'n' : *value);
    }
}

static void append_sample(struct exposition *out, const char *suffix, double value, va_list labels)
{
    g_string_append_printf(out->text, PREFIX "%s%s", out->family, suffix);
    char separator = '{';
    for (const char *name; (name = va_arg(labels, const char *)); separator = ',') {
        g_string_append_printf(out->text, "%c%s=\"", separator, name);
        append_escaped(out->text, va_arg(labels, const char *));
        g_string_append_c(out->text, '"');
    }
    g_string_append_printf(out->text, "%s %.15g\n", separator == ',' ? "}" : "", value);
}

void expose(struct exposition *out, double value, ...)
{
    va_list labels;
    va_start(labels, value);
    append_sample(out, "", value, labels);
    va_end(labels);
}

void expose_part(struct exposition *out, const char *suffix, double value, ...)
{
    va_list labels;
    va_start(labels, value);
    append_sample(out, suffix, value, labels);
    va_end(labels);
}

void expose_single(struct exposition *out, const char *name, double value, const char *help)
{
    expose_family(out, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge", help);
    expose(out, value, NULL);
}
