/* What `token` and `page` share. */
#ifndef STATUSCTL_TOKEN_H
#define STATUSCTL_TOKEN_H

#include "client/statusctl/command.h"

/* Prints a new token or, given `page_url`, the link that signs in with it. */
int token_print(int64_t lifetime_ms, const char *page_url);

#endif
