#include "server/source/relay/link.h"

#include "server/log.h"
#include "server/module.h"
#include "server/rpc/grpc_util.h"
#include "server/source/source.h"

#include <event2/event.h>

#define METHOD "/mirror.MirrorService/Mirror"
/* The origin says something every second. */
#define LONGEST_SILENCE (10 * SECOND)
#define SHORTEST_BACK_OFF (100 * MSEC)
#define LONGEST_BACK_OFF (2 * SECOND)

enum {
    CA,
    CERT,
    KEY,
    PEMS
};

static const char *paths[PEMS];

static const struct setting settings[] = {
    {"upstream-ca", SETTING_TEXT, &paths[CA], "FILE", "CA that signed the origin's certificate"},
    {"upstream-cert", SETTING_TEXT, &paths[CERT], "FILE",
     "Certificate by which the origin knows this relay"},
    {"upstream-key", SETTING_TEXT, &paths[KEY], "FILE", "Key of that certificate"},
    {0},
};

static const struct module link_module = {
    .name = "link", .rank = RANK_SOURCE, .settings = settings};
REGISTER_MODULE(link_module)

/* One batch at a time, whose end is handed to the main thread. */
struct step {
    struct tag tag; /* first, so that it leads here */
    struct link *link;
    void (*then)(struct link *link, bool ok);
    bool busy, ok;
};

struct link {
    struct service *service;
    const struct link_events *events;
    void *context;
    char *pems[PEMS];
    grpc_completion_queue *queue;
    GThread *thread;
    struct event *timer; /* the watchdog while connected, else the next attempt */
    usec_t back_off;
    bool closing, silent;

    grpc_channel *channel;
    grpc_call *call;
    struct step sending, receiving, ending;
    grpc_byte_buffer *incoming, *outgoing;
    grpc_metadata_array headers, trailers;
    grpc_status_code status;
    grpc_slice details;
};

static bool is_local(const struct link *link)
{
    return g_str_has_prefix(link->service->upstream, "unix:");
}

static void hang_up_if_idle(struct link *link)
{
    if (link->sending.busy || link->receiving.busy || link->ending.busy)
        return;
    struct span details = span_of_slice(&link->details);
    g_autofree char *text = g_utf8_make_valid((const char *)details.data, (gssize)details.size);
    g_autofree char *cause = g_strdup_printf("the origin at %s: %.150s", link->service->upstream,
                                             link->silent ? "it has stopped answering" : text);
    grpc_slice_unref(link->details);
    grpc_metadata_array_destroy(&link->headers);
    grpc_metadata_array_destroy(&link->trailers);
    g_clear_pointer(&link->call, grpc_call_unref);
    g_clear_pointer(&link->channel, grpc_channel_destroy);
    if (link->closing)
        return;
    link->back_off = CLAMP(link->back_off * 2, SHORTEST_BACK_OFF, LONGEST_BACK_OFF);
    timer_set(link->timer, (usec_t)((double)link->back_off * g_random_double_range(0.5, 1)));
    link->events->lost(link->context, cause);
}

static void finish_step(void *context)
{
    struct step *step = context;
    step->busy = false;
    step->then(step->link, step->ok);
    hang_up_if_idle(step->link);
}

static void on_step_done(struct tag *tag, bool ok)
{
    struct step *step = (struct step *)tag;
    step->ok = ok;
    service_post(step->link->service, finish_step, step);
}

static void start_step(struct step *step, const grpc_op *ops, size_t count)
{
    step->busy = true;
    if (grpc_call_start_batch(step->link->call, ops, count, &step->tag, NULL) != GRPC_CALL_OK)
        on_step_done(&step->tag, false);
}

static grpc_op receiving(struct link *link)
{
    return (grpc_op){.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&link->incoming}};
}

static void on_received(struct link *link, bool ok G_GNUC_UNUSED)
{
    if (!link->incoming)
        return;
    grpc_slice message = buffer_flatten(g_steal_pointer(&link->incoming));
    if (!link->closing) {
        grpc_op op = receiving(link);
        link->back_off = 0;
        timer_set(link->timer, LONGEST_SILENCE);
        start_step(&link->receiving, &op, 1);
        link->events->received(link->context, span_of_slice(&message));
    }
    grpc_slice_unref(message);
}

static void on_sent(struct link *link, bool ok G_GNUC_UNUSED)
{
    g_clear_pointer(&link->outgoing, grpc_byte_buffer_destroy);
    source_wake(link->service);
}

static void on_ended(struct link *link G_GNUC_UNUSED, bool ok G_GNUC_UNUSED)
{
}

/* Renewed files are picked up at the next connection, if this account can read them. */
static bool read_pems(struct link *link, GError **error)
{
    char *fresh[PEMS] = {0};
    bool ok = true;
    for (int i = 0; i < PEMS && ok; i++)
        ok = g_file_get_contents(paths[i], &fresh[i], NULL, error);
    for (int i = 0; i < PEMS; i++) {
        g_free(ok ? link->pems[i] : fresh[i]);
        if (ok)
            link->pems[i] = fresh[i];
    }
    return ok;
}

static grpc_channel *open_channel(struct link *link)
{
    grpc_arg arguments[] = {
        INT_ARG(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
        INT_ARG(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        INT_ARG(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        INT_ARG(GRPC_ARG_ENABLE_RETRIES, 0),
    };
    if (!is_local(link))
        read_pems(link, NULL);
    grpc_ssl_pem_key_cert_pair pair = {link->pems[KEY], link->pems[CERT]};
    grpc_channel_credentials *credentials =
        is_local(link) ? grpc_insecure_credentials_create()
                       : grpc_ssl_credentials_create(link->pems[CA], &pair, NULL, NULL);
    grpc_channel *channel =
        grpc_channel_create(link->service->upstream, credentials,
                            &(grpc_channel_args){G_N_ELEMENTS(arguments), arguments});
    grpc_channel_credentials_release(credentials);
    return channel;
}

static void dial(struct link *link)
{
    link->silent = false;
    link->channel = open_channel(link);
    link->call = grpc_channel_create_call(link->channel, NULL, GRPC_PROPAGATE_DEFAULTS, link->queue,
                                          grpc_slice_from_static_string(METHOD), NULL,
                                          gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    link->details = grpc_empty_slice();
    grpc_metadata_array_init(&link->headers);
    grpc_metadata_array_init(&link->trailers);
    grpc_op first[] = {
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&link->headers}},
        receiving(link)};
    grpc_op last = {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
                    .data.recv_status_on_client = {&link->trailers, &link->status, &link->details}};
    start_step(&link->sending, &(grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA}, 1);
    start_step(&link->receiving, first, G_N_ELEMENTS(first));
    start_step(&link->ending, &last, 1);
    timer_set(link->timer, LONGEST_SILENCE);
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct link *link = context;
    link->silent = link->call != NULL;
    if (link->call)
        grpc_call_cancel(link->call, NULL);
    else
        dial(link);
}

struct link *link_new(struct service *service, const struct link_events *events, void *context,
                      GError **error)
{
    g_autofree struct link *link = g_new(struct link, 1);
    *link = (struct link){service, events, context};
    link->sending = (struct step){{on_step_done}, link, on_sent};
    link->receiving = (struct step){{on_step_done}, link, on_received};
    link->ending = (struct step){{on_step_done}, link, on_ended};
    if (!is_local(link) && (!paths[CA] || !paths[CERT] || !paths[KEY])) {
        fail(error, "an origin over TLS needs --upstream-ca, --upstream-cert and --upstream-key");
        return NULL;
    }
    return is_local(link) || read_pems(link, error) ? g_steal_pointer(&link) : NULL;
}

void link_start(struct link *link)
{
    link->queue = grpc_completion_queue_create_for_next(NULL);
    link->thread = g_thread_new("link", queue_serve, link->queue);
    link->timer = evtimer_new(link->service->loop, on_timer, link);
    dial(link);
}

void link_free(struct link *link)
{
    link->closing = true;
    if (link->call)
        grpc_call_cancel(link->call, NULL);
    for (; link->call; g_usleep(MSEC))
        service_run_posted(link->service);
    grpc_completion_queue_shutdown(link->queue);
    g_thread_join(link->thread);
    grpc_completion_queue_destroy(link->queue);
    event_free(link->timer);
    for (int i = 0; i < PEMS; i++)
        g_free(link->pems[i]);
    g_free(link);
}

bool link_writable(const struct link *link)
{
    return link->ending.busy && !link->sending.busy;
}

void link_send(struct link *link, GByteArray *message)
{
    link->outgoing = buffer_of(message);
    start_step(&link->sending,
               &(grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {link->outgoing}}, 1);
}
