#include "server/journal/periods.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SECONDS 40

static void check_against(const GArray *periods, const bool *has, struct period within)
{
    struct period expected = {0, -1}, gap;
    int64_t seconds = 0;
    for (int64_t time = within.from; time <= within.to; time++) {
        seconds += has[time];
        if (!has[time])
            expected = (struct period){expected.to == time - 1 ? expected.from : time, time};
    }
    assert_int_equal(periods_seconds(periods, within), seconds);
    assert_int_equal(periods_latest_gap(periods, within, &gap), expected.to >= 0);
    if (expected.to >= 0)
        assert_memory_equal(&gap, &expected, sizeof gap);
}

static struct period random_period(GRand *random, int longest)
{
    int64_t from = g_rand_int_range(random, 1, SECONDS);
    int64_t to = from + g_rand_int_range(random, -1, longest);
    return (struct period){from, MIN(to, SECONDS - 1)};
}

static void behaves_as_a_set_of_seconds(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        g_autoptr(GArray) periods = periods_new();
        bool has[SECONDS] = {0};
        for (int i = 0; i < 10; i++) {
            struct period added = random_period(random, 6);
            periods_add(periods, added);
            for (int64_t time = added.from; time <= added.to; time++)
                has[time] = true;
            check_against(periods, has, random_period(random, SECONDS));
        }
        int horizon = g_rand_int_range(random, 0, SECONDS);
        periods_drop_before(periods, horizon);
        memset(has, 0, horizon);
        check_against(periods, has, (struct period){1, SECONDS - 1});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(behaves_as_a_set_of_seconds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
