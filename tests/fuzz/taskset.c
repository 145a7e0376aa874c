#include "cache/taskset.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(TaskSet) set = taskset_parse((struct span){data, size});
    g_autofree char *text = taskset_format(set);
    g_autoptr(TaskSet) again = taskset_parse((struct span){(uint8_t *)text, strlen(text)});
    assert(taskset_count(again) == taskset_count(set));
    assert(taskset_count_common(again, set) == taskset_count(set));
    return 0;
}
