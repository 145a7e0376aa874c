#include "server/settings.h"
#include "tests/fuzz/fuzz.h"

static char *text, **list;
static bool on;
static int64_t count = 1;
static usec_t duration = MSEC;

static const struct setting settings[] = {
    {"t", SETTING_TEXT, &text},
    {"l", SETTING_LIST, &list},
    {"s", SETTING_SWITCH, &on},
    {"c", SETTING_COUNT, &count, .min = 1, .max = 100},
    {"d", SETTING_DURATION, &duration, .min = MSEC, .max = 3600 * SECOND},
    {0},
};

static const struct module fuzzed = {.name = "fuzzed", .settings = settings};
REGISTER_MODULE(fuzzed)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    assert(settings_apply_file((const char *)data, size, &error) == !error);
    assert(count >= 1 && count <= 100 && duration >= MSEC && duration <= 3600 * SECOND);
    return 0;
}
