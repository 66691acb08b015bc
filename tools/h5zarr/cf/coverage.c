#include "cf/coverage.h"

#include "common/buffer.h"

/* Each lower limit is followed by its upper one. */
static const char *const NAMES[COVERAGE_LIMIT_COUNT] = {
    "time_coverage_start",     "time_coverage_end",       "geospatial_lat_min",
    "geospatial_lat_max",      "geospatial_lon_min",      "geospatial_lon_max",
    "geospatial_vertical_min", "geospatial_vertical_max",
};
static const char DURATION[] = "time_coverage_duration";

int cf_coverage_read(hid_t file, cf_coverage *coverage, error_report *error)
{
    *coverage = (cf_coverage){0};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (cf_attribute_read(file, NAMES[i], &coverage->limits[i], error) < 0)
            return -1;
    return 0;
}

/* Dates sort as text when the year comes first, as it does in ISO 8601. */
static bool is_below(const cf_attribute *a, const cf_attribute *b)
{
    if (a->count == 1 && b->count == 1)
        return a->numbers[0] < b->numbers[0];
    return strspn(a->text, "0123456789") >= 4 && strspn(b->text, "0123456789") >= 4 &&
           strcmp(a->text, b->text) < 0;
}

int cf_coverage_widen(cf_coverage *coverage, hid_t file, error_report *error)
{
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        cf_attribute *limit = &coverage->limits[i], other;
        if (!limit->digest)
            continue;
        if (cf_attribute_read(file, NAMES[i], &other, error) < 0)
            return -1;
        if (i % 2 ? is_below(limit, &other) : is_below(&other, limit)) {
            *limit = other;
            coverage->is_widened[i] = true;
        }
    }
    return 0;
}

int cf_coverage_write(const cf_coverage *coverage, hid_t file, error_report *error)
{
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const cf_attribute *limit = &coverage->limits[i];
        double number = (double)limit->numbers[0];
        if (coverage->is_widened[i] &&
            (limit->count ? cf_attribute_write(file, NAMES[i], H5T_NATIVE_DOUBLE, &number, 0, error)
                          : cf_attribute_write_text(file, NAMES[i], limit->text, error)) < 0)
            return -1;
    }
    /* It is no longer true, and follows from the other two. */
    bool is_longer = coverage->is_widened[0] || coverage->is_widened[1];
    return is_longer ? cf_attribute_delete(file, DURATION, error) : 0;
}

bool cf_coverage_includes(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return strcmp(name, DURATION) == 0;
}
