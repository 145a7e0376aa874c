#include "server/query/capacity/notation.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void assert_counted(const char *list, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (struct counted item; counted_next(&list, &item);)
        g_string_append_printf(text, "%s|%s|%" G_GUINT64_FORMAT " ", item.name,
                               item.type ? item.type : "", item.count);
    assert_string_equal(text->str, expected);
}

static void reads_each_spelling_of_a_resource(void **state)
{
    (void)state;
    assert_counted("", "");
    assert_counted("gpu:a100:8(S:0,2-3),mps:2K", "gpu|a100|8 mps||2048 ");
    assert_counted("gpu:(null):2(IDX:0,3),nic:0", "gpu||2 nic||0 ");
    assert_counted("gres:gpu:2,gres/gpu:v100=3,gres/gpu", "gpu||2 gpu|v100|3 gpu||1 ");
    assert_counted("gres:gpu:1g.5gb,gres:gpu:2080ti:2", "gpu|1g.5gb|1 gpu|2080ti|2 ");
    assert_counted("lustre:no_consume:4,matlab@db*2;ansys", "lustre||4 matlab@db||2 ansys||1 ");
}

static void reads_tres(void **state)
{
    (void)state;
    const char *list = "cpu=4,mem=1.50G,gres/gpu:a100=1,gres/gpu=2";
    assert_int_equal(tres_count(list, "cpu"), 4);
    assert_int_equal(tres_count(list, "mem"), 1536);
    assert_int_equal(tres_count(list, "gres/gpu"), 2);
    assert_int_equal(tres_count(list, "gpu"), 0);
    assert_int_equal(tres_count("mem=100M", "mem"), 100);
}

static void matches_features(void **state)
{
    (void)state;
    const char *matching[] = {"", "ab", "ab&c", "x|c", "(x&y)|(ab&c)", "[x|c]", "[x*2&y*1]", "!x"};
    const char *failing[] = {"a", "ab&x", "x|y", "c&(x|y)", "ab|c&x", "!c", "((((x"};
    for (size_t i = 0; i < G_N_ELEMENTS(matching); i++)
        assert_true(features_match(matching[i], "ab,c"));
    for (size_t i = 0; i < G_N_ELEMENTS(failing); i++)
        assert_false(features_match(failing[i], "ab,c"));
}

static void append_name(const char *name, void *text)
{
    g_string_append_printf(text, "%s ", name);
}

static void expands_host_lists(void **state)
{
    (void)state;
    g_autoptr(GString) text = g_string_new(NULL);
    hostlist_each("a[08-10,7],b,r[1-2]n[1,3]", append_name, text);
    assert_string_equal(text->str, "a08 a09 a10 a7 b r1n1 r1n3 r2n1 r2n3 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_spelling_of_a_resource),
        cmocka_unit_test(reads_tres),
        cmocka_unit_test(matches_features),
        cmocka_unit_test(expands_host_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
