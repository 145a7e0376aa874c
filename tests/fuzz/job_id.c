#include "proto/job_id.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    struct job_ref ref;
    if (job_ref_parse(text, &ref))
        return 0;
    assert(ref.id == g_ascii_strtoull(text, NULL, 10));
    if (ref.form == JOB_REF_TASKS) {
        const char *at = ref.tasks;
        const char *end = at + ref.tasks_length;
        for (struct task_run run; task_run_next(&at, end, &run);)
            assert(run.first <= run.last && run.last <= JOB_TASK_MAX && run.step > 0);
        assert(at == end);
    }
    return 0;
}
