/* A connection is known to be gone when its descriptor is reused, or is found closed once a limit
 * seems to be reached. */
#include "server/rpc/connections.h"

#include "server/rpc/sockets.h"
#include "server/service.h"

#include <inttypes.h>

/* A client that keeps knocking at a limit must not keep a thread counting. */
#define RECOUNT_PAUSE (100 * MSEC)

struct tally {
    int64_t held;
    usec_t next_recount;
    char holder[];
};

struct connection {
    ino_t inode;         /* 0 for none */
    struct tally *tally; /* NULL without a holder */
};

struct limit {
    int64_t most;
    const char *refusal;
};

struct connections {
    struct limit overall, per_holder;
    pthread_mutex_t lock; /* guards the rest */
    GArray *by_descriptor;
    GHashTable *tallies; /* by holder, of those that hold any */
    struct tally *all;
};

static struct limit limit_new(const char *setting, int64_t most)
{
    g_autofree char *text = g_strdup_printf("the limit %s (%" PRId64 ") is reached", setting, most);
    return (struct limit){most, g_intern_string(text)};
}

struct connections *connections_new(int64_t overall, int64_t per_holder, const char *holder_setting)
{
    struct connections *connections = g_new(struct connections, 1);
    *connections = (struct connections){
        .overall = limit_new("max-connections", overall),
        .per_holder = limit_new(holder_setting, per_holder),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_descriptor = g_array_new(FALSE, TRUE, sizeof(struct connection)),
        .tallies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .all = g_new0(struct tally, 1),
    };
    return connections;
}

static struct connection *connection_at(const struct connections *connections, unsigned fd)
{
    return &g_array_index(connections->by_descriptor, struct connection, fd);
}

static void release(struct connections *connections, struct tally *tally)
{
    connections->all->held--;
    if (tally && --tally->held == 0)
        g_hash_table_remove(connections->tallies, tally->holder);
}

static struct tally *hold(struct connections *connections, const char *holder)
{
    connections->all->held++;
    if (!holder)
        return NULL;
    struct tally *tally = g_hash_table_lookup(connections->tallies, holder);
    if (!tally) {
        size_t size = strlen(holder) + 1;
        tally = g_malloc0(sizeof *tally + size);
        memcpy(tally->holder, holder, size);
        g_hash_table_insert(connections->tallies, tally->holder, tally);
    }
    tally->held++;
    return tally;
}

static void forget(struct connections *connections, struct connection *connection)
{
    if (connection->inode)
        release(connections, connection->tally);
    *connection = (struct connection){0};
}

static bool is_over(struct connections *connections, struct tally *tally, struct limit limit)
{
    if (tally->held <= limit.most || clock_now() < tally->next_recount)
        return tally->held > limit.most;
    int64_t before = tally->held;
    for (unsigned fd = 0; fd < connections->by_descriptor->len; fd++) {
        struct connection *connection = connection_at(connections, fd);
        if (connection->inode && (tally == connections->all || tally == connection->tally) &&
            socket_inode((int)fd) != connection->inode)
            forget(connections, connection);
    }
    if ((before - tally->held) * 8 < tally->held)
        tally->next_recount = clock_now() + RECOUNT_PAUSE;
    return tally->held > limit.most;
}

const char *connections_admit(struct connections *connections, const char *holder, int fd)
{
    pthread_mutex_lock(&connections->lock);
    if ((unsigned)fd >= connections->by_descriptor->len)
        g_array_set_size(connections->by_descriptor, fd + 1);
    forget(connections, connection_at(connections, fd));
    struct tally *tally = hold(connections, holder);
    const char *refusal = NULL;
    if (tally && is_over(connections, tally, connections->per_holder))
        refusal = connections->per_holder.refusal;
    else if (is_over(connections, connections->all, connections->overall))
        refusal = connections->overall.refusal;
    if (refusal)
        release(connections, tally);
    else
        *connection_at(connections, fd) = (struct connection){socket_inode(fd), tally};
    pthread_mutex_unlock(&connections->lock);
    return refusal;
}
