/* How the daemon, the supervisor and the workers talk. All three come from one build.
 *
 * The daemon passes the supervisor a socket and one byte, the daemon it is for; the supervisor
 * kills that daemon's worker and starts another on the socket. There the daemon sends a request
 * (the operation's name, a NUL, its bytes) and gets any number of parts, then a report. */
#ifndef SLURM_STATUS_FRAMES_H
#define SLURM_STATUS_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

/* Where the supervisor and the workers find their socket. */
#define WORKER_SOCKET_FD 3

enum frame_kind {
    FRAME_REQUEST,
    FRAME_PART,
    FRAME_REPORT,
};

struct frame_head {
    uint32_t kind;
    uint32_t size; /* of what follows */
};

struct work_report {
    char error[256]; /* empty on success */
    bool outage;     /* the daemon could not be reached, as opposed to refusing this request */
    uint32_t calls, records;
    int64_t waited; /* microseconds spent on neither computing nor sending */
};

/* The exit code of the worker's `standing` command. 1 is libslurm's own for a fatal error. */
enum standing {
    STANDING_PRIVILEGED = 0, /* root, SlurmUser or an operator */
    STANDING_UNKNOWN = 1,
    STANDING_ORDINARY = 3,
};

#endif
