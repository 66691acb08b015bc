#include "cf/time.h"

#include "common/buffer.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define SECOND INT64_C(1000000000)
#define DAY (86400 * SECOND)

/* From the largest to the smallest. A name may lack its last "s". */
static const struct {
    int64_t length;
    const char *names[4];
} STEPS[] = {
    {DAY, {"days", "d"}},
    {3600 * SECOND, {"hours", "hrs", "h"}},
    {60 * SECOND, {"minutes", "mins"}},
    {SECOND, {"seconds", "secs", "s"}},
    {SECOND / 1000, {"milliseconds", "millisecs", "msecs", "ms"}},
    {1000, {"microseconds", "microsecs", "usecs", "us"}},
    {1, {"nanoseconds", "nanosecs", "nsecs", "ns"}},
};

static cf_calendar calendar_named(const char *name)
{
    static const char *const NAMES[][3] = {
        [CALENDAR_STANDARD] = {"standard", "gregorian", ""},
        [CALENDAR_PROLEPTIC] = {"proleptic_gregorian"},
        [CALENDAR_JULIAN] = {"julian"},
        [CALENDAR_NO_LEAP] = {"noleap", "365_day", "no_leap"},
        [CALENDAR_ALL_LEAP] = {"all_leap", "366_day"},
        [CALENDAR_360_DAY] = {"360_day"},
    };
    for (size_t calendar = 0; calendar < COUNT_OF(NAMES); calendar++)
        for (size_t i = 0; i < COUNT_OF(*NAMES) && NAMES[calendar][i]; i++)
            if (strcasecmp(name, NAMES[calendar][i]) == 0)
                return (cf_calendar)calendar;
    return CALENDAR_OTHER;
}

/* Case matters in a symbol: "S" is the siemens. */
static bool is_word(const char *word, size_t length, const char *name)
{
    if (strlen(name) <= 2)
        return length == strlen(name) && strncmp(word, name, length) == 0;
    return (length == strlen(name) || length + 1 == strlen(name)) &&
           strncasecmp(word, name, length) == 0;
}

static int64_t step_named(const char *word, size_t length, cf_calendar calendar)
{
    for (size_t step = 0; step < COUNT_OF(STEPS); step++)
        for (size_t i = 0; i < COUNT_OF(STEPS->names) && STEPS[step].names[i]; i++)
            if (is_word(word, length, STEPS[step].names[i]))
                return STEPS[step].length;
    /* Elsewhere readers disagree on how long these are. */
    if (calendar == CALENDAR_360_DAY && is_word(word, length, "months"))
        return 30 * DAY;
    return calendar == CALENDAR_NO_LEAP && is_word(word, length, "common_years") ? 365 * DAY : 0;
}

static int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

/* Not for the standard calendar. The month may be 13. */
static int64_t first_day_of(cf_calendar calendar, int64_t year, int64_t month)
{
    static const int BEFORE[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (calendar == CALENDAR_360_DAY)
        return (year - 1970) * 360 + (month - 1) * 30;
    int64_t days = (year - 1970) * 365 + BEFORE[month - 1];
    int64_t last = year - (month <= 2); /* the last year whose February is over */
    if (calendar == CALENDAR_ALL_LEAP)
        return days + last - 1969;
    if (calendar == CALENDAR_JULIAN)
        return days + floor_divide(last, 4) - 479;
    if (calendar == CALENDAR_PROLEPTIC)
        return days + floor_divide(last, 4) - floor_divide(last, 100) + floor_divide(last, 400) -
               477;
    return days;
}

static int64_t first_gregorian_day(void)
{
    return first_day_of(CALENDAR_PROLEPTIC, 1582, 10) + 14;
}

/* False for a date that the calendar lacks. */
static bool count_days(cf_calendar calendar, int64_t year, int64_t month, int64_t day,
                       int64_t *days)
{
    bool is_mixed = calendar == CALENDAR_STANDARD;
    if (month < 1 || month > 12 || day < 1 ||
        (year < 1 && (is_mixed || calendar == CALENDAR_JULIAN)))
        return false;
    if (is_mixed)
        calendar =
            year * 10000 + month * 100 + day < 15821015 ? CALENDAR_JULIAN : CALENDAR_PROLEPTIC;
    *days = first_day_of(calendar, year, month) + day - 1;
    return *days < first_day_of(calendar, year, month + 1) &&
           !(is_mixed && calendar == CALENDAR_JULIAN && *days >= first_gregorian_day());
}

static bool take(const char **text, char character)
{
    bool is_next = **text == character;
    *text += is_next;
    return is_next;
}

/* Gives false, and leaves the number, where no digit follows. */
static bool take_number(const char **text, int most_digits, int64_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    for (*number = 0; most_digits-- > 0 && isdigit((unsigned char)**text); ++*text)
        *number = *number * 10 + (**text - '0');
    return true;
}

/* "6", "06:30" or "06:30:15.5", in nanoseconds. */
static int64_t take_clock(const char **text)
{
    int64_t hour = 0, minute = 0, second = 0, fraction = 0, digit;
    if (take_number(text, 2, &hour) && take(text, ':') && take_number(text, 2, &minute) &&
        take(text, ':') && take_number(text, 2, &second) && take(text, '.'))
        for (int64_t place = SECOND / 10; take_number(text, 1, &digit); place /= 10)
            fraction += digit * place;
    return ((hour * 60 + minute) * 60 + second) * SECOND + fraction;
}

/* How far the zone is ahead of UTC. */
static int64_t take_zone(const char **text)
{
    int64_t hour = 0, minute = 0;
    take(text, ' ');
    if (strcasecmp(*text, "Z") == 0 || strcasecmp(*text, "UTC") == 0 ||
        strcasecmp(*text, "GMT") == 0)
        *text += strlen(*text);
    int sign = take(text, '+') ? 1 : take(text, '-') ? -1 : 0;
    const char *digits = *text;
    if (take_number(text, 2, &hour)) {
        take(text, ':');
        take_number(text, 2, &minute);
    }
    /* Readers disagree on a zone with no sign, unless it is zero. */
    if (sign == 0 && hour + minute > 0)
        *text = digits;
    return sign * (hour * 60 + minute) * 60 * SECOND;
}

/* "2000-1-1", "2000/01/01" or "20000101". The day and the month may be left out. */
static bool take_date(const char **text, int64_t *year, int64_t *month, int64_t *day)
{
    if (strspn(*text, "0123456789") == 8)
        return take_number(text, 4, year) && take_number(text, 2, month) &&
               take_number(text, 2, day);
    if (!take_number(text, 6, year))
        return false;
    char separator = **text == '/' ? '/' : '-';
    return (!take(text, separator) || take_number(text, 2, month)) &&
           (!take(text, separator) || take_number(text, 2, day));
}

static bool parse_epoch(const char *text, cf_calendar calendar, cf_instant *epoch)
{
    int64_t year, month = 1, day = 1, days;
    bool is_negative = take(&text, '-');
    if (!take_date(&text, &year, &month, &day) ||
        !count_days(calendar, is_negative ? -year : year, month, day, &days))
        return false;
    *epoch = (cf_instant)days * DAY;
    if (take(&text, ' ') || take(&text, 'T') || take(&text, '_'))
        *epoch += take_clock(&text);
    *epoch -= take_zone(&text);
    return !*text;
}

time_units time_parse(const char *units, const char *calendar)
{
    static const char SINCE[] = " since ";
    time_units time = {.calendar = calendar_named(calendar)};
    size_t length = strcspn(units, " ");
    time.is_duration = !units[length];
    if (time.calendar != CALENDAR_OTHER &&
        (time.is_duration ||
         (strncasecmp(units + length, SINCE, strlen(SINCE)) == 0 &&
          parse_epoch(units + length + strlen(SINCE), time.calendar, &time.epoch))))
        time.step = step_named(units, length, time.calendar);
    return time;
}

bool time_is_same(const time_units *a, const time_units *b)
{
    return a->step == b->step && (!a->step || (a->epoch == b->epoch && a->calendar == b->calendar));
}

static bool is_gregorian(const time_units *units)
{
    return units->calendar == CALENDAR_STANDARD || units->calendar == CALENDAR_PROLEPTIC;
}

bool time_is_comparable(const time_units *a, const time_units *b)
{
    return a->step && b->step && a->is_duration == b->is_duration &&
           (a->calendar == b->calendar || (is_gregorian(a) && is_gregorian(b)));
}

bool time_has_one_date(const time_units *a, const time_units *b, cf_instant instant)
{
    return a->calendar == b->calendar || instant >= (cf_instant)first_gregorian_day() * DAY;
}

/* Readers of the other calendars know nothing shorter than a microsecond. */
static int64_t finest_step(const time_units *units)
{
    return is_gregorian(units) ? 1 : 1000;
}

long double time_encode(const time_units *units, cf_instant instant)
{
    cf_instant elapsed = instant - units->epoch, steps = elapsed / units->step;
    return (long double)steps + (long double)(elapsed % units->step) / (long double)units->step;
}

bool time_decode(const time_units *units, long double number, cf_instant *instant, bool *is_exact)
{
    if (!(fabsl(number) <= 0x1p64L))
        return false;
    long double whole = truncl(number), rest = (number - whole) * (long double)units->step;
    cf_instant start = units->epoch + (cf_instant)whole * units->step;
    *is_exact = rest == truncl(rest) && fmal(number - whole, units->step, -rest) == 0 &&
                (int64_t)rest % finest_step(units) == 0;
    for (int64_t grain = *is_exact ? 1 : SECOND;; grain /= 1000) {
        *instant = start + (cf_instant)(llroundl(rest / grain) * grain);
        if (grain <= finest_step(units) || (double)time_encode(units, *instant) == (double)number)
            return true;
    }
}

bool time_refine(time_units *units)
{
    size_t next = 0;
    if (units->step <= finest_step(units))
        return false;
    while (STEPS[next].length >= units->step)
        next++;
    units->step = STEPS[next].length;
    return true;
}

const char *time_step_name(const time_units *units)
{
    size_t step = 0;
    while (STEPS[step].length > units->step)
        step++;
    return STEPS[step].names[0];
}
