/* What the client reads from files: the site file, and two keys of slurm.conf. */
#ifndef SLURM_STATUS_CLIENT_SITE_H
#define SLURM_STATUS_CLIENT_SITE_H

#include "client/lib/slurmstatus.h"

/* $SLURM_STATUS_CONFIG, else the file in /etc. */
const char *ss_site_path(void);

/* One cluster of the site file. What is not set is NULL. */
struct ss_site {
    char *cluster, *address, *ca, *cert, *key, *slurm_conf;
    struct ss_site *next;
};

/* Returns the default cluster, with the named ones linked after it; or NULL with `error` set. */
struct ss_site *ss_site_read(struct slurmstatus_error *error);
void ss_site_free(struct ss_site *site);

/* Copies the value of `key` in a slurm.conf or the files that it includes. False if it is absent.
 */
bool ss_slurm_conf_value(const char *path, const char *key, char *value, size_t size);

/* A variable's value; NULL if it is unset or empty, or the program is set-uid. */
const char *ss_env(const char *name);

/* Cuts the white space around `text`, in place. */
char *ss_trim(char *text);

/* Turns the byte order marks and no-break spaces that editors and pasting leave into spaces. */
void ss_blank_invisibles(char *text);

#endif
