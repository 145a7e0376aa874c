#include "server/offload.h"

#include <assert.h>
#include <event2/event.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct offload {
    pthread_mutex_t lock;
    pthread_cond_t has_work, thread_left;
    GQueue waiting, done;
    unsigned threads, idle, max_threads, backlog;
    bool closed, abandoned;
    int wake_fd;
    struct event *wake;
};

static void discard(GQueue *tasks)
{
    for (GList *link; (link = g_queue_pop_head_link(tasks));) {
        struct task *task = link->data;
        task->free(task);
    }
}

static void *serve(void *context)
{
    struct offload *pool = context;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closed) {
        GList *link = g_queue_pop_head_link(&pool->waiting);
        if (!link) {
            pool->idle++;
            pthread_cond_wait(&pool->has_work, &pool->lock);
            pool->idle--;
            continue;
        }
        struct task *task = link->data;
        pthread_mutex_unlock(&pool->lock);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
        if (pool->closed) {
            task->free(task);
        } else {
            g_queue_push_tail_link(&pool->done, link);
            eventfd_write(pool->wake_fd, 1);
        }
    }
    bool last = --pool->threads == 0 && pool->abandoned;
    pthread_cond_signal(&pool->thread_left);
    pthread_mutex_unlock(&pool->lock);
    if (last)
        g_free(pool);
    return NULL;
}

static void deliver(evutil_socket_t fd, G_GNUC_UNUSED short events, void *context)
{
    struct offload *pool = context;
    eventfd_t count;
    eventfd_read(fd, &count);
    pthread_mutex_lock(&pool->lock);
    GQueue done = pool->done;
    g_queue_init(&pool->done);
    pthread_mutex_unlock(&pool->lock);
    for (GList *link; (link = g_queue_pop_head_link(&done));) {
        struct task *task = link->data;
        task->finish(task);
        task->free(task);
    }
}

struct offload *offload_open(struct event_base *loop, unsigned threads, unsigned backlog)
{
    struct offload *pool = g_new0(struct offload, 1);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->thread_left, NULL);
    pool->max_threads = threads;
    pool->backlog = backlog;
    pool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    assert(pool->wake_fd >= 0);
    pool->wake = event_new(loop, pool->wake_fd, EV_READ | EV_PERSIST, deliver, pool);
    event_add(pool->wake, NULL);
    return pool;
}

bool offload_submit(struct offload *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    pthread_t thread;
    if (pool->waiting.length >= pool->idle && pool->threads < pool->max_threads &&
        pthread_create(&thread, NULL, serve, pool) == 0) {
        pthread_detach(thread);
        pool->threads++;
    }
    bool taken = pool->threads > 0 && pool->waiting.length < pool->backlog;
    if (taken) {
        task->link = (GList){.data = task};
        g_queue_push_tail_link(&pool->waiting, &task->link);
        pthread_cond_signal(&pool->has_work);
    }
    pthread_mutex_unlock(&pool->lock);
    if (!taken)
        task->free(task);
    return taken;
}

void offload_close(struct offload *pool)
{
    if (!pool)
        return;
    event_free(pool->wake);
    pthread_mutex_lock(&pool->lock);
    pool->closed = true;
    close(pool->wake_fd);
    discard(&pool->waiting);
    discard(&pool->done);
    pthread_cond_broadcast(&pool->has_work);
    while (pool->idle > 0)
        pthread_cond_wait(&pool->thread_left, &pool->lock);
    bool abandoned = pool->abandoned = pool->threads > 0;
    pthread_mutex_unlock(&pool->lock);
    if (!abandoned)
        g_free(pool);
}
