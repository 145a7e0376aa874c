/* Something that a worker process can do with libslurm on the daemon's behalf.
 *
 * Workers are single-threaded and may block; the daemon kills one that takes too long. They keep
 * the starting user's rights, so an operation treats its request as untrusted and only reads. */
#ifndef SLURM_STATUS_OPERATION_H
#define SLURM_STATUS_OPERATION_H

#include "proto/pb.h"
#include "proto/wire.h"

#include <glib.h>

struct work {
    struct span request;
    GByteArray *reply;     /* append to it, or use work_reply() */
    GStringChunk *strings; /* freed after the operation */
    /* What the budget is charged for: calls made to Slurm, and the records (jobs, nodes,
     * associations) that they returned. */
    uint32_t calls, records;
    int64_t flushing; /* microseconds spent in work_flush() */
};

struct operation {
    const char *name;
    /* Returns 0, or the errno or Slurm error code of the failure. */
    int (*run)(struct work *work);
};

void operation_register(const struct operation *operation);

#define REGISTER_OPERATION(operation)                                                              \
    __attribute__((constructor)) static void register_##operation(void)                            \
    {                                                                                              \
        operation_register(&(operation));                                                          \
    }

void work_reply(struct work *work, const ProtobufCMessage *message);

/* Sends the reply so far, so that the daemon can take a large one piece by piece. */
void work_flush(struct work *work);

/* `text` as a protobuf string: "" for NULL, invalid UTF-8 repaired. May return `text` itself. */
char *work_text(struct work *work, const char *text);

/* The name, or the number in digits where there is none. Remembered for some minutes. */
char *user_name(uint32_t uid);
char *group_name(uint32_t gid);

/* This process's handle for slurmdbd, or NULL with errno set. The worker ends its transaction
 * after each operation, so that the next sees new rows. */
void *accounting_connection(void);

/* The name of the cluster in slurm.conf. */
char *cluster_name(void);

#endif
