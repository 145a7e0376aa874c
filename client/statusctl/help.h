/* --help and the manual page, from the commands' own descriptions. */
#ifndef STATUSCTL_HELP_H
#define STATUSCTL_HELP_H

#include "client/statusctl/command.h"

/* `commands` ends with NULL; `shared` are the options that all of them take. */
void help_overview(const struct command *const *commands, const struct command_option *shared);
void help_command(const struct command *command, const struct command_option *shared);
void help_manual(const struct command *const *commands, const struct command_option *shared);

#endif
