/* The ids that statusctl is given, and the text that it prints: neither holds a control code. */
#include "client/statusctl/command.h"
#include "client/statusctl/output.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

static jmp_buf ended;

END_INSTEAD(die, ended)

static void assert_harmless(const char *text)
{
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char_validated(at, -1);
        assert(g_unichar_validate(letter) && !g_unichar_iscntrl(letter));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    char *shown = NULL;
    FILE *screen = open_memstream(&shown, &(size_t){0});
    size_t columns = 1 + size % 40;
    assert(put_text(screen, text, columns) <= columns);
    fclose(screen);
    assert_harmless(shown);
    free(shown);

    /* A lone dash would have it read standard input. */
    if (g_str_equal(text, "-") || setjmp(ended) != 0)
        return 0;
    struct strings ids = command_ids((struct strings){.items = &text, .count = 1});
    for (size_t i = 0; i < ids.count; i++) {
        assert(*ids.items[i]);
        assert_harmless(ids.items[i]);
    }
    return 0;
}
