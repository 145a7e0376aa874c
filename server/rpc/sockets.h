/* gRPC closes a connection without telling, and its descriptor is then used again. A socket's
 * inode shows whether the descriptor is still that connection's. */
#ifndef SLURM_STATUS_SOCKETS_H
#define SLURM_STATUS_SOCKETS_H

#include <fcntl.h>
#include <sys/stat.h>

/* 0 unless `fd` is an open socket. Another thread may be closing it, which ThreadSanitizer would
 * report of fstat(). */
static inline ino_t socket_inode(int fd)
{
    struct stat status;
    return fstatat(fd, "", &status, AT_EMPTY_PATH) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino
                                                                                    : 0;
}

#endif
