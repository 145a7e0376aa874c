/* The files that are built into the daemon. build.cmake writes the table. */
#ifndef SLURM_STATUS_HTTP_ASSETS_H
#define SLURM_STATUS_HTTP_ASSETS_H

#include <stddef.h>

struct asset {
    const char *path; /* in a URL */
    const char *type;
    const unsigned char *bytes;
    size_t size;
};

/* Ends with a zeroed entry. */
extern const struct asset assets[];

#endif
