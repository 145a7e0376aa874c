/* A feature joins the daemon by defining a module: no other file needs to name it. */
#ifndef SLURM_STATUS_MODULE_H
#define SLURM_STATUS_MODULE_H

#include "server/service.h"

enum setting_type {
    SETTING_TEXT,     /* char *, NULL when unset */
    SETTING_LIST,     /* char **, NULL-terminated or NULL; written with commas */
    SETTING_SWITCH,   /* bool */
    SETTING_COUNT,    /* int64_t from `min` to `max` */
    SETTING_DURATION, /* usec_t from `min` to `max`; written as 500ms, 2s, 5m, 12h or 30d */
};

/* Both the flag --NAME and the config key NAME. Read once, before any hook runs. */
struct setting {
    const char *name;
    enum setting_type type;
    void *value;             /* holds the default beforehand */
    const char *placeholder; /* such as "HOST:PORT" */
    const char *help;
    int64_t min, max;
};

/* Hooks run in this order, each for all modules by rising `rank`; `stop` by falling rank. */
#define RANK_ACCESS 10
#define RANK_SOURCE 20
#define RANK_QUERY 30
#define RANK_TRANSPORT 40

struct module {
    const char *name;
    int rank;
    const struct setting *settings; /* ends with a zeroed entry; or NULL */
    struct method *methods;         /* likewise */
    /* Does a one-off job, such as --issue-cert, if this module's settings ask for one. Returns the
     * exit code, or -1 to go on. Of `service`, only the settings are filled in. */
    int (*command)(struct service *service);
    /* Opens what needs the starting user's rights: ports, keys. Must start no thread. */
    bool (*prepare)(struct service *service, GError **error);
    /* Runs as the unprivileged account, just before the loop. */
    bool (*start)(struct service *service, GError **error);
    void (*reload)(struct service *service); /* on SIGHUP */
    /* Runs after every call has been ended and every pending callback has run. Frees all. */
    void (*stop)(struct service *service);
};

void module_register(const struct module *module);

/* Every module by rising rank, NULL-terminated. */
const struct module *const *modules(void);

#define REGISTER_MODULE(module)                                                                    \
    __attribute__((constructor)) static void register_##module(void)                               \
    {                                                                                              \
        module_register(&(module));                                                                \
    }

#endif
