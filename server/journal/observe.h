/* Journals what the store sees: reasons and suspensions, and without slurmdbd also runs and final
 * results. */
#ifndef SLURM_STATUS_OBSERVE_H
#define SLURM_STATUS_OBSERVE_H

void observe_start(void);
void observe_stop(void);

/* Writes what has been seen so far, now rather than within a second. */
void observe_flush(void);

#endif
