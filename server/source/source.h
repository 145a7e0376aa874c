/* Where the store's jobs come from, as queries see it: Slurm itself, or another proxy. */
#ifndef SLURM_STATUS_SOURCE_H
#define SLURM_STATUS_SOURCE_H

#include "cache/need.h"
#include "server/service.h"

/* Waits for `need`: see waiting_add() and waiting_remove(). */
void source_wait(struct service *service, struct need *need);
void source_cancel(struct service *service, struct need *need);

/* Says that there are new subscriptions. */
void source_wake(struct service *service);

/* Asks, without waiting, for a family that a reader has used to be refreshed. Any thread, under
 * the read lock. */
void source_want(struct service *service, const struct family *family);

/* Whether the budget lately could not buy freshness for this caller, so that waiting for it is
 * pointless. Any thread. */
bool source_is_outbid(const struct service *service, uint32_t asker, usec_t now);
void source_note_outbid(struct service *service, uint32_t asker);

/* Whether the controller is down, or a call to it is long overdue. */
bool source_is_troubled(const struct service *service);

/* Lets everything that waits go, now and from now on. */
void source_shut_down(struct service *service);

#endif
