/* Waits for jobs and prints how each one ended. Exits with 0 if all succeeded.
 *
 *   cc wait_for_jobs.c $(pkg-config --cflags --libs slurmstatus) -o wait_for_jobs
 *   ./wait_for_jobs 123 124_7
 */
#include <slurmstatus.h>
#include <stdio.h>

static bool report(const struct slurmstatus_job *job, void *arg)
{
    int *failures = arg;

    /* A cancelled job can have exit code 0, so judge by `succeeded`. */
    *failures += !job->succeeded;
    printf("%s %s\n", job->key, job->outcome == SLURMSTATUS_JOB_FOUND ? job->state : job->message);
    return true;
}

int main(int argc, char **argv)
{
    struct slurmstatus_error error;
    int failures = 0;

    struct slurmstatus *client = slurmstatus_open(NULL, &error);
    if (!client || slurmstatus_wait(client, (const char *const *)argv + 1, (size_t)argc - 1, 0,
                                    report, &failures, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        slurmstatus_close(client);
        return 2;
    }
    slurmstatus_close(client);
    return failures != 0;
}
