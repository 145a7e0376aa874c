#include "server/log.h"

#include <stdio.h>

G_GNUC_PRINTF(2, 0) static void write_line(const char *level, const char *format, va_list arguments)
{
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    g_autoptr(GString) line = g_string_new("slurm-statusd: ");
    g_string_append(line, level);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (g_unichar_isprint(letter))
            g_string_append_unichar(line, letter);
        else
            g_string_append_printf(line, letter < 0x100 ? "\\x%02x" : "\\u%04x", letter);
    }
    fprintf(stderr, "%s\n", line->str);
}

#define DEFINE_LOG(name, level)                                                                    \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        write_line(level, format, arguments);                                                      \
        va_end(arguments);                                                                         \
    }

DEFINE_LOG(log_info, "")
DEFINE_LOG(log_warning, "warning: ")
DEFINE_LOG(log_error, "error: ")

gboolean fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(g_quark_from_static_string("slurm-statusd"), 1,
                                                format, arguments));
    va_end(arguments);
    return FALSE;
}
