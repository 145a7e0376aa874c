/* A drop-in's calls to the proxy, and what it learns there about the cluster. */
#ifndef SLURM_STATUS_DROPIN_PROXY_H
#define SLURM_STATUS_DROPIN_PROXY_H

#include "client/dropin/dropin.h"
#include "client/lib/rpc.h"

#define SLURM_RELEASE(year, month) ((year)*100 + (month))

struct dropin_cluster {
    const char *name;
    int release; /* SLURM_RELEASE(24, 11) */
    bool has_accounting, federated;
    bool personal; /* the proxy holds only its owner's jobs */
    /* Slurm's text while calls to that daemon fail, else "". */
    const char *controller_error, *accounting_error;
};

/* Connects to the proxy of the cluster that the real program would ask. `clusters` is the value of
 * -M or SLURM_CLUSTERS, or NULL; SLURM_CONF is honoured here. Passes on unless that is one cluster,
 * of a known release, whose proxy answers. `all` counts as one where accounting knows no other. */
const struct dropin_cluster *dropin_connect(const char *clusters);

/* The cluster that dropin_connect() returned, and its release. */
const struct dropin_cluster *dropin_cluster(void);
int dropin_release(void);

/* For output that differs between 22.05, 24.11 and 26.05: passes on for any release between. */
void dropin_need_tested_release(const char *what);

/* Calls a unary method, such as SS_METHOD("JobService", "ListJobs"), and returns its reply.
 * Returns NULL, with the proxy's text in `*outage`, when the proxy cannot tell because Slurm is
 * down. A denial or a limit ends the program; any other failure passes on. */
void *dropin_call(const char *path, const ProtobufCMessage *request,
                  const ProtobufCMessageDescriptor *response, const char **outage);

/* The text with which Slurm's own commands report an outage of slurmctld. */
const char *dropin_controller_error(const char *outage);

#endif
