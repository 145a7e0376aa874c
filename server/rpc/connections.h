/* Limits the connections of one listener: overall, and for each holder, a user or an address. */
#ifndef SLURM_STATUS_CONNECTIONS_H
#define SLURM_STATUS_CONNECTIONS_H

#include <stdint.h>

/* `holder_setting` names the limit `per_holder` in refusals. */
struct connections *connections_new(int64_t overall, int64_t per_holder,
                                    const char *holder_setting);

/* Counts `fd` for as long as it is open, and returns NULL; or returns the limit that is in the way,
 * as text that is never freed. With a NULL `holder`, only the overall limit applies. Any thread. */
const char *connections_admit(struct connections *connections, const char *holder, int fd);

#endif
