/* Reads every module's settings from the config file, then from the command line. */
#ifndef SLURM_STATUS_SETTINGS_H
#define SLURM_STATUS_SETTINGS_H

#include "server/module.h"

/* Returns -1 to go on, or the exit code: after --help, --version or a message that names a fault.
 */
int settings_read(int argc, char **argv);

/* Applies the text of a config file. */
bool settings_apply_file(const char *text, size_t length, GError **error);

#endif
