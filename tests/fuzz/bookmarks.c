/* Page tokens and watch cursors: only what was written is read, and it reads back the same. */
#include "server/query/bookmarks.h"
#include "tests/fuzz/fuzz.h"

static void check(const char *text)
{
    char written[MAX(PAGE_TOKEN_SIZE, CURSOR_SIZE)];
    struct page_token token;
    if (page_token_parse(text, &token)) {
        page_token_format(&token, written);
        assert(g_str_equal(written, text));
    }
    struct cursor cursor;
    if (cursor_parse(text, &cursor)) {
        cursor_format(&cursor, written);
        assert(g_str_equal(written, text));
    }
}

/* Random text is hardly ever close to a bookmark, so also change one letter of a real one. */
static void check_edited(char *text, uint8_t place, uint8_t letter)
{
    text[place % strlen(text)] = (char)letter;
    check(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *input = fuzz_text(data, size);
    check(input);

    struct {
        uint8_t place, letter;
        struct page_token token;
        struct cursor cursor;
    } given = {0}, read = {0};
    memcpy(&given, data, MIN(size, sizeof given));
    char token[PAGE_TOKEN_SIZE], cursor[CURSOR_SIZE];
    page_token_format(&given.token, token);
    cursor_format(&given.cursor, cursor);
    assert(page_token_parse(token, &read.token) && cursor_parse(cursor, &read.cursor));
    assert(memcmp(&read.token, &given.token, sizeof read.token) == 0);
    assert(memcmp(&read.cursor, &given.cursor, sizeof read.cursor) == 0);
    check_edited(token, given.place, given.letter);
    check_edited(cursor, given.place, given.letter);
    return 0;
}
