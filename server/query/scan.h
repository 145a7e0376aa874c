/* Long reads of the store. They run on threads of their own, a slice at a time, and users take
 * turns, so that nobody's lists hold up lookups, streams or another user's lists. */
#ifndef SLURM_STATUS_SCAN_H
#define SLURM_STATUS_SCAN_H

#include "server/query/call.h"

/* About how many records a slice should look at: the store cannot change meanwhile. */
#define SCAN_SLICE 1024

/* Any thread, with the store readable. Returns whether it was the last. */
typedef bool scan_slice_f(struct call *call);

/* `whole` is false if the slices may lack jobs: the call's deadline passed, the daemon is stopping,
 * or a relay's store was emptied between two of them. */
typedef void scan_done_f(struct call *call, bool whole);

/* For a unary call. Repeats `slice`, then calls `done` on the main thread: before returning, if one
 * slice is enough. */
void scan(struct call *call, scan_slice_f *slice, scan_done_f *done);

#endif
