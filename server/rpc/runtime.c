/* The life of the gRPC library, which the transport and a relay's link both use. */
#include "server/module.h"
#include "server/rpc/abseil.h"

#include <grpc/grpc.h>

static bool start(struct service *service G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    abseil_stop_detecting_deadlocks();
    grpc_init();
    return true;
}

static void stop(struct service *service G_GNUC_UNUSED)
{
    grpc_shutdown();
    /* One of gRPC's threads may be left to finish the job, and must not race the process's exit. */
    for (usec_t until = clock_now() + SECOND; grpc_is_initialized() && clock_now() < until;)
        g_usleep(MSEC);
}

static const struct module runtime_module = {
    .name = "grpc", .rank = RANK_SOURCE - 1, .start = start, .stop = stop};
REGISTER_MODULE(runtime_module)
