/* Times libslurmstatus's calls on one open client, and prints their medians in ms as JSON.
 *
 * Usage: bench-library SECONDS ID...
 * Every id must be a pending job. The proxy is found through the environment. */
#include "cache/order.h"

#include <err.h>
#include <slurmstatus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_RUNS 1000

enum action {
    GET_ONE,
    GET_ALL,
    LIST,
    WATCH,
    ACTIONS,
};

static uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bool count_pending(const struct slurmstatus_job *job, void *count)
{
    *(size_t *)count += strcmp(job->state, "PENDING") == 0;
    return true;
}

static bool count_snapshot(enum slurmstatus_event event, const struct slurmstatus_job *job,
                           const char *message, void *count)
{
    (void)message;
    return job ? count_pending(job, count) : event != SLURMSTATUS_SYNCED;
}

static void act(struct slurmstatus *client, enum action action, const char *const *ids,
                size_t count)
{
    struct slurmstatus_error error;
    size_t found = 0, wanted = action == GET_ONE ? 1 : count;
    int code = 0;
    if (action == LIST)
        code = slurmstatus_list(client, NULL, 0, count_pending, &found, &error);
    else if (action == WATCH)
        code = slurmstatus_watch(client, ids, wanted, NULL, 0, count_snapshot, &found, &error);
    else
        code = slurmstatus_get(client, ids, wanted, 0, count_pending, &found, &error);
    if (code < 0 || found < wanted)
        errx(1, "%s", code < 0 ? error.message : "a job is missing");
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"get of one id", "get of 200 ids", "list of all",
                                        "watch of 200 ids, to its marker"};
    static uint64_t times[MOST_RUNS];
    struct slurmstatus_error error;
    if (argc < 3)
        errx(2, "usage: bench-library SECONDS ID...");
    struct slurmstatus *client = slurmstatus_open(NULL, &error);
    if (!client)
        errx(1, "%s", error.message);
    for (int action = 0; action < ACTIONS; action++) {
        uint64_t end = now_ns() + (uint64_t)(strtod(argv[1], NULL) * 1e9);
        size_t runs = 0;
        for (uint64_t began; runs < MOST_RUNS && ((began = now_ns()) < end || runs < 3); runs++) {
            act(client, action, (const char *const *)argv + 2, (size_t)argc - 2);
            times[runs] = now_ns() - began;
        }
        qsort(times, runs, sizeof *times, compare_u64);
        uint64_t median = times[runs / 2];
        printf("%c\"%s\":%f", action ? ',' : '{', names[action], (double)median / 1e6);
    }
    puts("}");
    slurmstatus_close(client);
    return 0;
}
