/* Values as Slurm's commands print them. Each function returns `cell`, or static text. */
#ifndef SLURM_STATUS_FORMAT_H
#define SLURM_STATUS_FORMAT_H

#include <stdint.h>

/* Room for any of them. */
#define CELL_SIZE 256

const char *format_number(char *cell, int64_t number);

/* Local time by SLURM_TIME_FORMAT, or "Unknown" for 0. Passes on for a format that Slurm rejects.
 */
const char *format_time(char *cell, int64_t time);

/* [days-]HH:MM:SS, as scontrol and sacct print a duration. */
const char *format_duration(char *cell, int64_t seconds);

/* [[days-]hours:]minutes:SS, as squeue does. */
const char *format_short_duration(char *cell, int64_t seconds);

/* An amount of memory. A unit is one of KMGTP, or a space for bytes. A `wanted_unit` of 0 picks the
 * largest that loses nothing: 100M, 1.50G, 2T. An amount of 0 has no unit. */
const char *format_size(char *cell, uint64_t count, char unit, char wanted_unit);

#endif
