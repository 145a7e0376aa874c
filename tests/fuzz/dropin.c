/* The drop-ins' arguments, formats, sort orders, host lists, task lists, ids, file patterns and
 * jobs. The first byte picks the parser. Whatever would end the program comes back here instead. */
#include "client/dropin/hosts.h"
#include "client/dropin/job_decoder.h"
#include "client/dropin/job_order.h"
#include "client/dropin/output.h"
#include "client/dropin/sacct.h"
#include "client/dropin/scontrol.h"
#include "client/dropin/squeue.h"
#include "client/dropin/tasks.h"
#include "tests/fuzz/fuzz.h"

#include <getopt.h>
#include <unistd.h>

#define PARSERS 10

static jmp_buf ended;

END_INSTEAD(dropin_pass_on, ended)
END_INSTEAD(dropin_exit, ended)
END_INSTEAD(dropin_fail, ended)

const struct dropin_cluster *dropin_cluster(void)
{
    static const struct dropin_cluster cluster = {"fuzz", SLURM_RELEASE(24, 11)};
    return &cluster;
}

int dropin_release(void)
{
    return dropin_cluster()->release;
}

void dropin_need_tested_release(G_GNUC_UNUSED const char *what)
{
}

static void visit(const char *name, G_GNUC_UNUSED void *context)
{
    assert(*name);
}

static void parse(unsigned parser, char *text)
{
    char *arguments[32] = {"program"};
    int count = 1;
    for (char *rest = text; parser < 2 && rest && count < 31; count++)
        arguments[count] = strsep(&rest, " ");
    optind = opterr = 0;
    static struct squeue_options options;
    struct sacct_options sacct;
    switch (parser) {
    case 0:
        squeue_read_options(count, arguments);
        break;
    case 1:
        sacct = (struct sacct_options){PB_INIT(GET_ACCOUNTING_REQUEST)};
        sacct_read_options(&sacct, count, arguments);
        sacct_report_new(&sacct);
        break;
    case 2:
    case 3:
        options.short_format = parser == 2 ? text : NULL;
        options.long_format = parser == 3 ? text : NULL;
        squeue_plan_layout(&options);
        break;
    case 4:
        job_order_plan(text);
        break;
    case 5:
        hosts_each(text, visit, NULL);
        break;
    case 6:
        job_list_read_id(text);
        break;
    case 7:
        scontrol_print_file(&(PB(Job))PB_INIT(JOB), text);
        out_retract(0);
        break;
    default:
        tasks_contain(text, 7);
        tasks_abridged(text, 2);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Settings in the environment could make a drop-in run the real program. */
    static char *nothing[] = {NULL};
    environ = nothing;
    if (size == 0)
        return 0;
    if (setjmp(ended) != 0)
        return 0;
    if (data[0] % PARSERS == PARSERS - 1)
        job_decode(&(struct decoded_job){0}, (struct span){data + 1, size - 1});
    else
        parse(data[0] % PARSERS, fuzz_text(data + 1, size - 1));
    return 0;
}
