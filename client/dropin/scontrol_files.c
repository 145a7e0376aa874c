/* The names of a job's files. Each release of scontrol fills in more patterns than the last. */
#include "client/dropin/output.h"
#include "client/dropin/scontrol.h"

#include <stdlib.h>
#include <string.h>

#define PADDING_MAX 10

/* Older releases print a longer name cut short. */
#define PATTERN_MAX 400

static const char *known_letters(void)
{
    if (dropin_release() < SLURM_RELEASE(24, 11))
        return "Aajux";
    return dropin_release() < SLURM_RELEASE(26, 5) ? "Aajuxb%" : "Aajuxb%JNnst";
}

static void print_letter(const PB(Job) *job, char letter, int padding)
{
    uint32_t task = job_is_task(job) ? job->index : SLURM_NO_VALUE;

    switch (letter) {
    case 'A':
        out_printf("%0*u", padding, job_in_array(job) ? job->parent_id : job->job_id);
        break;
    case 'a':
        out_printf("%0*u", padding, task);
        break;
    case 'b':
        out_printf("%0*u", padding, task % 10);
        break;
    case 'j':
    case 'J':
        out_printf("%0*u", padding, job->job_id);
        break;
    case 'n':
    case 't':
        out_printf("%0*u", padding, 0U);
        break;
    case 'N':
        out_text(text_or(job->batch_host, "(null)"));
        break;
    case 's':
        out_text("batch");
        break;
    case 'u':
        out_text(job_user(job));
        break;
    case 'x':
        out_text(job->name);
        break;
    default:
        out_char('%');
    }
}

void scontrol_print_file(const PB(Job) *job, const char *pattern)
{
    bool pads = dropin_release() >= SLURM_RELEASE(24, 11);

    if (strchr(pattern, '\\') || strlen(pattern) > PATTERN_MAX)
        dropin_pass_on("job %s has an unusual file name", job->id);
    if (*pattern != '/')
        out_printf("%s/", job->work_dir);
    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            out_char(*at);
            continue;
        }
        const char *letter = at + 1 + (pads ? strspn(at + 1, "0123456789") : 0);
        long padding = letter > at + 1 ? strtol(at + 1, NULL, 10) : 0;
        bool known = *letter && strchr(known_letters(), *letter);

        if (pads && (!*letter || padding > PADDING_MAX || (padding && !known)))
            dropin_pass_on("job %s has an unusual file name", job->id);
        if (known) {
            print_letter(job, *letter, (int)padding);
            at = letter;
        } else {
            out_char('%');
        }
    }
}

void scontrol_print_output_file(const PB(Job) *job)
{
    const char *by_default = job_in_array(job) ? "slurm-%A_%a.out" : "slurm-%j.out";

    scontrol_print_file(job, text_or(job->stdout_path, by_default));
}
