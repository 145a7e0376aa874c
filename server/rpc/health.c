/* gRPC's health service. The proxy serves through an outage of Slurm, so it is healthy while it
 * runs. */
#include "server/module.h"
#include "server/query/call.h"
#include "server/rpc/health.pb-c.h"

static Grpc__Health__V1__HealthCheckResponse assess(const struct call *call)
{
    const char *name = ((const Grpc__Health__V1__HealthCheckRequest *)call->request)->service;
    g_autofree char *prefix = g_strdup_printf("/%s/", name);
    bool known = !*name;
    for (struct method *const *method = methods(); *method; method++)
        known |= g_str_has_prefix((*method)->path, prefix);
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status =
        known ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING
              : GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVICE_UNKNOWN;
    return response;
}

static void check(struct call *call)
{
    Grpc__Health__V1__HealthCheckResponse response = assess(call);
    if (response.status == GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING)
        call_reply(call, &response.base);
    else
        call_fail(call, CALL_NOT_FOUND, "this proxy has no such service");
}

static void watch(struct call *call)
{
    Grpc__Health__V1__HealthCheckResponse response = assess(call);
    call_send(call, &response.base);
}

static void on_closed(struct call *call G_GNUC_UNUSED)
{
}

#define HEALTH_METHOD(name)                                                                        \
    .path = "/grpc.health.v1.Health/" name,                                                        \
    .request = &grpc__health__v1__health_check_request__descriptor,                                \
    .response = &grpc__health__v1__health_check_response__descriptor, .anonymous = true

static struct method health_methods[] = {
    {HEALTH_METHOD("Check"), .run = check},
    {HEALTH_METHOD("Watch"), .run = watch, .closed = on_closed},
    {0},
};

static const struct module health_module = {
    .name = "health", .rank = RANK_QUERY, .methods = health_methods};
REGISTER_MODULE(health_module)
