#include "client/statusctl/moment.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/statusctl/duration.h"

#define DIGITS "0123456789"
#define DAY 86400

static const char not_a_time[] =
    "it is not a time; write 2027-01-31T14:00, 2027-01-31, 14:00, yesterday or now-2hours";

static bool take(const char **at, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_number(const char **at, size_t fewest, size_t most, int *number)
{
    size_t digits = strspn(*at, DIGITS);
    if (digits < fewest)
        return false;
    *number = 0;
    for (size_t i = 0; i < digits && i < most; i++)
        *number = *number * 10 + *(*at)++ - '0';
    return true;
}

static bool take_day(const char **at, struct tm *parts)
{
    if (take(at, "today"))
        return true;
    if (take(at, "yesterday")) {
        parts->tm_mday--;
        timegm(parts);
        return true;
    }
    const char *rest = *at;
    int year, month, day;
    if (!take_number(&rest, 4, 4, &year) || !(take(&rest, "-") || take(&rest, "/")) ||
        !take_number(&rest, 1, 2, &month) || !(take(&rest, "-") || take(&rest, "/")) ||
        !take_number(&rest, 1, 2, &day) || isdigit((unsigned char)*rest))
        return false;
    *parts = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *at = rest;
    return true;
}

static bool take_time_of_day(const char **at, struct tm *parts)
{
    if (take(at, "midnight"))
        return true;
    if (take(at, "noon")) {
        parts->tm_hour = 12;
        return true;
    }
    if (!take_number(at, 1, 2, &parts->tm_hour))
        return false;
    bool has_minutes = take(at, ":");
    if ((has_minutes && !take_number(at, 2, 2, &parts->tm_min)) ||
        (take(at, ":") && !take_number(at, 2, 2, &parts->tm_sec)))
        return false;
    if (has_minutes && (take(at, ".") || take(at, ",")))
        *at += strspn(*at, DIGITS);
    skip_spaces(at);
    bool afternoon = take(at, "pm");
    if (!afternoon && !take(at, "am"))
        return has_minutes;
    bool is_valid = parts->tm_hour >= 1 && parts->tm_hour <= 12;
    parts->tm_hour = parts->tm_hour % 12 + (afternoon ? 12 : 0);
    return is_valid;
}

static bool take_zone(const char **at, int *offset)
{
    bool is_named = take(at, "Z") || take(at, "UTC") || take(at, "GMT");
    const char *rest = *at;
    int sign = take(&rest, "+") ? 1 : -take(&rest, "-"), hours, minutes = 0;
    *offset = 0;
    if (!sign || !take_number(&rest, 1, 2, &hours))
        return is_named;
    take(&rest, ":");
    take_number(&rest, 2, 2, &minutes);
    if (hours > 14 || minutes > 59)
        return is_named;
    *offset = sign * (hours * 3600 + minutes * 60);
    *at = rest;
    return true;
}

static long offset_at(time_t time)
{
    struct tm parts;
    return localtime_r(&time, &parts) ? parts.tm_gmtoff : 0;
}

/* `clock` is a reading of the local clock, taken as if it were UTC. */
static const char *from_local(int64_t clock, bool is_whole_day, int64_t *time)
{
    long before = offset_at(clock - DAY), after = offset_at(clock + DAY);
    bool fits_before = offset_at(clock - before) == before;
    bool fits_after = offset_at(clock - after) == after;
    *time = clock - (fits_before || !fits_after ? before : after);
    if (is_whole_day)
        return NULL;
    if (!fits_before && !fits_after)
        return "that time was skipped when the clocks went forward";
    if (fits_before && fits_after && before != after) {
        static char problem[128];
        snprintf(problem, sizeof problem,
                 "it is ambiguous, as the clocks went back: add %+03ld:%02ld or %+03ld:%02ld",
                 before / 3600, labs(before) / 60 % 60, after / 3600, labs(after) / 60 % 60);
        return problem;
    }
    return NULL;
}

static const char *parse_calendar(const char *at, int64_t now, int64_t *time)
{
    struct tm parts;
    localtime_r(&(time_t){now}, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    size_t digits = strspn(at, DIGITS);
    bool has_day = take_day(&at, &parts);
    if (!has_day && digits && (!at[digits] || strchr("/.-", at[digits])))
        return "it is ambiguous which number is the day, the month and the year; write YYYY-MM-DD";
    skip_spaces(&at);
    bool has_time = !has_day || take(&at, "T") || take(&at, "-") || *at;
    if (has_time && !take_time_of_day(&at, &parts))
        return not_a_time;
    int offset;
    skip_spaces(&at);
    bool has_zone = take_zone(&at, &offset);
    skip_spaces(&at);
    if (isalpha((unsigned char)*at))
        return "the name of a time zone is ambiguous; write its offset, such as +01:00, or Z";
    if (*at)
        return not_a_time;

    struct tm normal = parts;
    int64_t clock = timegm(&normal);
    if (normal.tm_mon != parts.tm_mon || normal.tm_mday != parts.tm_mday ||
        normal.tm_hour != parts.tm_hour || normal.tm_min != parts.tm_min)
        return "there is no such date or time";
    *time = clock - offset;
    return has_zone ? NULL : from_local(clock, !has_time, time);
}

static const char *parse(const char *text, int64_t now, int64_t *time)
{
    const char *at = text;
    int64_t ms = 0;
    if (take(&at, "@")) {
        size_t digits = strspn(at, DIGITS);
        *time = strtoll(at, NULL, 10);
        at += digits;
        skip_spaces(&at);
        return digits && !*at ? NULL : not_a_time;
    }
    if (take(&at, "now")) {
        skip_spaces(&at);
        int sign = take(&at, "+") ? 1 : -take(&at, "-");
        skip_spaces(&at);
        if (sign && !duration_take(&at, &ms))
            return not_a_time;
        *time = now + sign * ms / 1000;
        return *at ? not_a_time : NULL;
    }
    if (duration_take(&at, &ms) && take(&at, "ago")) {
        skip_spaces(&at);
        *time = now - ms / 1000;
        return *at ? not_a_time : NULL;
    }
    return parse_calendar(text, now, time);
}

const char *moment_parse(const char *text, int64_t now, int64_t *time)
{
    skip_spaces(&text);
    const char *problem = parse(text, now, time);
    if (!problem && (*time <= 0 || *time > UINT32_MAX))
        return "it is not between the years 1970 and 2106";
    return problem;
}
