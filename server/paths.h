/* Where a site-wide proxy lives unless told otherwise. */
#ifndef SLURM_STATUS_PATHS_H
#define SLURM_STATUS_PATHS_H

#define SOCKET_NAME "statusd.sock"
#define JOURNAL_NAME "journal.sqlite"
#define SITE_SOCKET "/run/slurm-status/" SOCKET_NAME
#define SITE_STATE_DIR "/var/lib/slurm-status"
#define SITE_CONFIG "/etc/slurm-status/statusd.conf"
#define SITE_ACCOUNT "slurm-status"

/* The hook's datagram socket is the main one's path plus this. */
#define HOOK_SUFFIX ".hook"

#endif
