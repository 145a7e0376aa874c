#include "server/query/bookmarks.h"

#include <string.h>

#define WORD_DIGITS 16

static const char digits[] = "0123456789abcdef";

/* Not printf: a change to thousands of streams writes a cursor for each. */
static void format_words(const uint64_t *words, size_t count, char *text)
{
    for (size_t i = 0; i < count; i++)
        for (int shift = 60; shift >= 0; shift -= 4)
            *text++ = digits[words[i] >> shift & 15];
    *text = '\0';
}

static bool parse_words(const char *text, uint64_t *words, size_t count)
{
    size_t length = count * WORD_DIGITS;
    if (strspn(text, digits) != length || text[length])
        return false;
    for (size_t i = 0; i < length; i++)
        words[i / WORD_DIGITS] =
            words[i / WORD_DIGITS] << 4 | (uint64_t)(strchr(digits, text[i]) - digits);
    return true;
}

void page_token_format(const struct page_token *token, char text[PAGE_TOKEN_SIZE])
{
    uint64_t place = (uint64_t)token->family << 32 | token->place;
    format_words((uint64_t[]){token->epoch, (uint64_t)token->since, place}, 3, text);
}

bool page_token_parse(const char *text, struct page_token *token)
{
    uint64_t words[3] = {0};
    if (!parse_words(text, words, 3))
        return false;
    *token = (struct page_token){words[0], (usec_t)words[1], (uint32_t)(words[2] >> 32),
                                 (uint32_t)words[2]};
    return true;
}

void cursor_format(const struct cursor *cursor, char text[CURSOR_SIZE])
{
    format_words((uint64_t[]){cursor->seal, cursor->revision}, 2, text);
}

bool cursor_parse(const char *text, struct cursor *cursor)
{
    uint64_t words[2] = {0};
    if (!parse_words(text, words, 2))
        return false;
    *cursor = (struct cursor){words[0], words[1]};
    return true;
}
