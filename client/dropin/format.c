#include "client/dropin/format.h"

#include "client/dropin/dropin.h"
#include "proto/strbuf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define STANDARD_TIME "%Y-%m-%dT%H:%M:%S"

/* Slurm refuses a longer format, and some releases garble a longer result. */
#define TIME_TEXT_MAX 31

#define DAY (24 * 3600)

static char *put_two_digits(char *at, int64_t number, char after)
{
    at[0] = (char)('0' + number / 10);
    at[1] = (char)('0' + number % 10);
    at[2] = after;
    return at + 3;
}

const char *format_number(char *cell, int64_t number)
{
    cell[0] = '-';
    decimal_write(cell + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
    return cell;
}

static const char *relative_format(const struct tm *then)
{
    time_t now = time(NULL);
    struct tm today;

    localtime_r(&now, &today);
    if (then->tm_year != today.tm_year)
        return "%-d %b %Y";
    int days = then->tm_yday - today.tm_yday;
    if (days == 0)
        return "%H:%M:%S";
    if (days == -1)
        return "Ystday %H:%M";
    if (days == 1)
        return "Tomorr %H:%M";
    return days > 1 && days < 7 ? "%a %H:%M" : "%-d %b %H:%M";
}

/* NULL for `relative`. */
static const char *chosen_format(void)
{
    const char *format = getenv("SLURM_TIME_FORMAT");

    if (!format || !*format || strcmp(format, "standard") == 0)
        return STANDARD_TIME;
    if (strcmp(format, "relative") == 0)
        return NULL;
    if (!strchr(format, '%') || strlen(format) > TIME_TEXT_MAX)
        dropin_pass_on("SLURM_TIME_FORMAT is not valid");
    return format;
}

const char *format_time(char *cell, int64_t time)
{
    /* Neighbouring jobs mostly share their times. */
    static struct {
        int64_t time;
        char text[TIME_TEXT_MAX + 1];
    } recent[61];

    if (time == 0 || time == UINT32_MAX)
        return "Unknown";
    size_t slot = (uint64_t)time % COUNT_OF(recent);
    if (recent[slot].time != time) {
        const char *format = chosen_format();
        time_t seconds = time;
        struct tm local;

        if (!localtime_r(&seconds, &local) ||
            !strftime(recent[slot].text, sizeof recent[slot].text,
                      format ? format : relative_format(&local), &local))
            dropin_pass_on("SLURM_TIME_FORMAT gives a long or empty time");
        recent[slot].time = time;
    }
    return memcpy(cell, recent[slot].text, sizeof recent[slot].text);
}

const char *format_duration(char *cell, int64_t seconds)
{
    char *at = cell;

    if (seconds < 0)
        return "INVALID";
    if (seconds >= DAY) {
        at = decimal_write(at, (uint64_t)(seconds / DAY));
        *at++ = '-';
    }
    at = put_two_digits(at, seconds / 3600 % 24, ':');
    at = put_two_digits(at, seconds / 60 % 60, ':');
    put_two_digits(at, seconds % 60, '\0');
    return cell;
}

const char *format_short_duration(char *cell, int64_t seconds)
{
    if (seconds < 0 || seconds > 365L * DAY)
        return "INVALID";
    format_duration(cell, seconds);
    if (seconds >= DAY)
        return cell;
    const char *start = seconds < 3600 ? cell + strlen("00:") : cell;
    start += *start == '0';
    return memmove(cell, start, strlen(start) + 1);
}

const char *format_size(char *cell, uint64_t count, char unit, char wanted_unit)
{
    static const char units[] = " KMGTP";
    const char *at = strchr(units, unit);
    const char *wanted = wanted_unit ? strchr(units, wanted_unit) : NULL;
    double amount = (double)count;

    if (count == 0)
        return "0";
    for (; wanted ? at < wanted : at[1] && amount >= 1024 && (uint64_t)amount % 512 == 0; at++)
        amount /= 1024;
    for (; wanted && at > wanted; at--)
        amount *= 1024;
    bool is_whole = amount < 0x1p64 && amount == (double)(uint64_t)amount;
    char *end = is_whole ? decimal_write(cell, (uint64_t)amount)
                         : cell + snprintf(cell, CELL_SIZE, "%.2f", amount);
    end[0] = *at;
    end[*at != ' '] = '\0';
    return cell;
}
