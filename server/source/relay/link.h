/* A relay's one stream to its origin. It reconnects by itself. All is on the main thread. */
#ifndef SLURM_STATUS_LINK_H
#define SLURM_STATUS_LINK_H

#include "proto/wire.h"
#include "server/service.h"

struct link_events {
    void (*received)(void *context, struct span message);
    /* Nothing sent on the old stream will be answered. */
    void (*lost)(void *context, const char *cause);
};

struct link;

/* Reads the credentials, while the starting user's rights last. */
struct link *link_new(struct service *service, const struct link_events *events, void *context,
                      GError **error);
void link_start(struct link *link);
void link_free(struct link *link);

/* The source is woken when this turns true. */
bool link_writable(const struct link *link);
/* Takes `message`. */
void link_send(struct link *link, GByteArray *message);

#endif
