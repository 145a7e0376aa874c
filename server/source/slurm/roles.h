/* What slurm-statusd-worker can be started as. Each returns the exit code. */
#ifndef SLURM_STATUS_ROLES_H
#define SLURM_STATUS_ROLES_H

/* Starts and kills workers as the daemon asks, until the daemon is gone. `path` is this program. */
int supervise(char *path);

/* Runs operations as the daemon asks. */
int work(void);

/* Finds out this account's enum standing. */
int report_standing(void);

#endif
