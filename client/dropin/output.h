/* A drop-in's standard output, held back until it is sure to serve the call. */
#ifndef SLURM_STATUS_OUTPUT_H
#define SLURM_STATUS_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

void out_bytes(const char *bytes, size_t length);
void out_text(const char *text);
void out_char(char c);
void out_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `text` cut or padded to exactly `width` bytes; as it is if `width` is 0. */
void out_column(const char *text, size_t width, bool right_justify);

/* How much there is so far. out_retract() takes back the bytes from `start` on, and returns them;
 * they last until more is added. */
size_t out_length(void);
const char *out_retract(size_t start);

/* For dropin_exit(). False if the write failed. */
bool out_flush(void);

#endif
