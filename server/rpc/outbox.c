#include "server/rpc/outbox.h"

/* Errands run before the queue's other events get a turn. */
#define ERRANDS_PER_TURN 64

/* An empty batch completes at once, and is the C core's only way to post to a queue. */
static void ring(struct outbox *outbox)
{
    const struct errand *first = g_queue_peek_head(&outbox->errands);
    outbox->ringing = first != NULL;
    if (first)
        grpc_call_start_batch(first->call, NULL, 0, &outbox->rung, NULL);
}

static void on_rung(struct tag *tag, bool ok G_GNUC_UNUSED)
{
    struct outbox *outbox = TAG_OWNER(tag, struct outbox, rung);
    struct errand *taken[ERRANDS_PER_TURN];
    size_t count = 0;
    pthread_mutex_lock(&outbox->lock);
    while (count < ERRANDS_PER_TURN && outbox->errands.head)
        taken[count++] = g_queue_pop_head_link(&outbox->errands)->data;
    pthread_mutex_unlock(&outbox->lock);
    for (size_t i = 0; i < count; i++)
        taken[i]->run(taken[i]);
    /* A queue that always has an event never polls its sockets, so lookups would wait. */
    queue_poll(outbox->queue);
    pthread_mutex_lock(&outbox->lock);
    ring(outbox);
    pthread_mutex_unlock(&outbox->lock);
}

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){{on_rung}, grpc_completion_queue_create_for_next(NULL)};
    pthread_mutex_init(&outbox->lock, NULL);
}

void outbox_add(struct outbox *outbox, struct errand *errand)
{
    errand->link = (GList){.data = errand};
    pthread_mutex_lock(&outbox->lock);
    g_queue_push_tail_link(&outbox->errands, &errand->link);
    if (!outbox->ringing)
        ring(outbox);
    pthread_mutex_unlock(&outbox->lock);
}
