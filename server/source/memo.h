/* The questions of source_ask(), as the backends see them. */
#ifndef SLURM_STATUS_MEMO_H
#define SLURM_STATUS_MEMO_H

#include "server/source/ask.h"

struct memo;

struct memos *memos_new(void);
void memos_free(struct memos *memos);

bool memos_are_queued(const struct memos *memos, enum slurm_daemon daemon);

/* Takes the question whose turn it is, if any. It is then in flight until memo_done(). */
struct memo *memos_take(struct memos *memos, enum slurm_daemon daemon, usec_t now);

/* Its `max_age` is the least that a waiter allows. Valid while the memo is in flight. */
const struct question *memo_question(const struct memo *memo);

/* `answer->bytes` is NULL if the call gave none; `answer->asked` 0 stands for when it was taken. */
void memo_done(struct memos *memos, struct memo *memo, const struct answer *answer);

/* Fails every queued question for a daemon that is down. */
void memos_fail(struct memos *memos, enum slurm_daemon daemon, const char *error);

/* Lets those go who have waited long enough, and lowers `*wake` to when the next has. */
void memos_expire(struct memos *memos, usec_t now, usec_t *wake);

#endif
