#include "server/service.h"

#include <event2/event.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

struct task {
    void (*run)(void *);
    void *context;
};

struct inbox {
    pthread_t main_thread;
    pthread_mutex_t lock;
    GArray *tasks;
    int bell;
    struct event *rung;
};

usec_t clock_now(void)
{
    /* Keeps readings far from 0 on a machine that has just booted. */
    const usec_t offset = 1000000000 * SECOND;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return offset + now.tv_sec * SECOND + now.tv_nsec / 1000;
}

void timer_set(struct event *timer, usec_t delay)
{
    delay = MAX(delay, 0);
    evtimer_add(timer, (&(struct timeval){delay / SECOND, delay % SECOND}));
}

void service_post(struct service *service, void (*task)(void *), void *context)
{
    struct inbox *inbox = service->inbox;
    struct task posted = {task, context};
    pthread_mutex_lock(&inbox->lock);
    bool first = inbox->tasks->len == 0;
    g_array_append_val(inbox->tasks, posted);
    pthread_mutex_unlock(&inbox->lock);
    if (first)
        eventfd_write(inbox->bell, 1);
}

void service_run_posted(struct service *service)
{
    struct inbox *inbox = service->inbox;
    GArray *next = g_array_new(FALSE, FALSE, sizeof(struct task));
    eventfd_t rings;
    eventfd_read(inbox->bell, &rings);
    pthread_mutex_lock(&inbox->lock);
    g_autoptr(GArray) tasks = inbox->tasks;
    inbox->tasks = next;
    pthread_mutex_unlock(&inbox->lock);
    for (guint i = 0; i < tasks->len; i++) {
        const struct task *task = &g_array_index(tasks, struct task, i);
        task->run(task->context);
    }
}

static void on_bell(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *service)
{
    service_run_posted(service);
}

bool service_on_main_thread(const struct service *service)
{
    return pthread_equal(pthread_self(), service->inbox->main_thread);
}

void service_init(struct service *service)
{
    service->started = clock_now();
    if (getentropy(&service->epoch, sizeof service->epoch) != 0)
        g_error("no random numbers: %s", g_strerror(errno));

    /* A steady stream of readers must not keep new data out. */
    pthread_rwlockattr_t writers_first;
    pthread_rwlockattr_init(&writers_first);
    pthread_rwlockattr_setkind_np(&writers_first, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&service->lock, &writers_first);

    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    service->loop = event_base_new_with_config(config);
    event_config_free(config);

    struct inbox *inbox = service->inbox = g_new0(struct inbox, 1);
    inbox->main_thread = pthread_self();
    pthread_mutex_init(&inbox->lock, NULL);
    inbox->tasks = g_array_new(FALSE, FALSE, sizeof(struct task));
    inbox->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    inbox->rung = event_new(service->loop, inbox->bell, EV_READ | EV_PERSIST, on_bell, service);
    event_add(inbox->rung, NULL);
}

void service_clear(struct service *service)
{
    event_free(service->inbox->rung);
    close(service->inbox->bell);
    g_array_unref(service->inbox->tasks);
    g_free(service->inbox);
    event_base_free(service->loop);
}
