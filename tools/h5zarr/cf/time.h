/* CF's times: "hours since 1900-01-01" in any of its calendars, and durations such as "hours". */
#ifndef TOOLS_H5ZARR_CF_TIME_H
#define TOOLS_H5ZARR_CF_TIME_H

#include <stdbool.h>
#include <stdint.h>

typedef enum cf_calendar {
    CALENDAR_STANDARD, /* Julian until October 1582, and Gregorian since */
    CALENDAR_PROLEPTIC,
    CALENDAR_JULIAN,
    CALENDAR_NO_LEAP,
    CALENDAR_ALL_LEAP,
    CALENDAR_360_DAY,
    CALENDAR_OTHER,
} cf_calendar;

/* Nanoseconds, from the calendar's 1970. The first three calendars count the same days. */
__extension__ typedef __int128 cf_instant;

typedef struct time_units {
    cf_instant epoch;
    int64_t step; /* in nanoseconds; 0 for units that are no time, or cannot be converted */
    cf_calendar calendar;
    bool is_duration;
} time_units;

/* An empty calendar is the standard one. */
time_units time_parse(const char *units, const char *calendar);
static inline bool time_is_date(const time_units *units)
{
    return units->step && !units->is_duration;
}
bool time_is_same(const time_units *a, const time_units *b);
/* Whether times in these units can be converted into each other, as far as their values allow. */
bool time_is_comparable(const time_units *a, const time_units *b);
/* False where the two calendars give the instant different dates. */
bool time_has_one_date(const time_units *a, const time_units *b, cf_instant instant);

/* The instant that a number stands for. A fraction such as 1/24 is no exact binary number, so it
 * stands for the roundest instant that gives it, and `is_exact` is then false. Gives false for a
 * number that is out of all range. */
bool time_decode(const time_units *units, long double number, cf_instant *instant, bool *is_exact);
long double time_encode(const time_units *units, cf_instant instant);

/* Takes the next smaller step. False when readers know none in this calendar. */
bool time_refine(time_units *units);
/* Such as "hours", for units that time_refine has changed. */
const char *time_step_name(const time_units *units);

#endif
