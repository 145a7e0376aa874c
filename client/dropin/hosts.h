/* Slurm's host lists: `a1,b[01-04,7]`. */
#ifndef SLURM_STATUS_HOSTS_H
#define SLURM_STATUS_HOSTS_H

/* Visits each name, which lasts until `visit` returns. Passes on for a list in any other form. */
void hosts_each(const char *list, void (*visit)(const char *name, void *context), void *context);

#endif
