/* One line on standard error. Control characters are escaped, so users' text is safe to log.
 * Any thread. */
#ifndef SLURM_STATUS_LOG_H
#define SLURM_STATUS_LOG_H

#include <glib.h>

void log_info(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void log_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Sets `error` to the message and returns false. */
gboolean fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
