#include "cf/units.h"

#include "common/buffer.h"
#include "common/map.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* A symbol, and then its names, which may be in any case. */
static const char *const SYNONYMS[][8] = {
    {"K", "kelvin", "kelvins", "degK", "deg_K", "degree_K", "degrees_K"},
    {"degC", "celsius", "deg_C", "degree_C", "degrees_C", "degree_Celsius", "degrees_Celsius"},
    {"degreeN", "degrees_north", "degree_north", "degrees_N", "degree_N", "degreesN"},
    {"degreeE", "degrees_east", "degree_east", "degrees_E", "degree_E", "degreesE"},
    {"degree", "degrees"},
    {"m", "meter", "meters", "metre", "metres"},
    {"km", "kilometer", "kilometers", "kilometre", "kilometres"},
    {"mm", "millimeter", "millimeters", "millimetre", "millimetres"},
    {"kg", "kilogram", "kilograms"},
    {"s", "sec", "second", "seconds"},
    {"h", "hr", "hour", "hours"},
    {"d", "day", "days"},
    {"Pa", "pascal", "pascals"},
    {"hPa", "hectopascal", "hectopascals", "mbar", "millibar", "millibars"},
    {"W", "watt", "watts"},
    {"J", "joule", "joules"},
    {"%", "percent"},
};

static uint64_t hash_symbol(const char *word, size_t length)
{
    for (size_t row = 0; row < COUNT_OF(SYNONYMS); row++)
        for (size_t i = 1; i < COUNT_OF(*SYNONYMS) && SYNONYMS[row][i]; i++)
            if (strlen(SYNONYMS[row][i]) == length &&
                strncasecmp(word, SYNONYMS[row][i], length) == 0)
                return hash_bytes(SYNONYMS[row][0], strlen(SYNONYMS[row][0]));
    return hash_bytes(word, length);
}

/* Hashes a product of powers, so that their order does not count. False for any other text. */
static bool hash_product(const char *text, uint64_t *sum)
{
    for (*sum = 0; *text; text += strspn(text, " .*")) {
        long sign = *text == '/' ? -1 : 1, power = 1;
        if (sign < 0)
            text += 1 + strspn(text + 1, " ");
        const char *word = text;
        while (isalpha((unsigned char)*text) || *text == '_' || *text == '%')
            text++;
        size_t length = (size_t)(text - word);
        if (length == 0)
            return false;
        text += *text == '^' ? 1 : strncmp(text, "**", 2) == 0 ? 2 : 0;
        if (isdigit((unsigned char)text[*text == '-']))
            power = strtol(text, (char **)&text, 10);
        /* Few who write "kg/m2 s" mean what UDUNITS reads. */
        if (sign < 0 && *text && text[strspn(text, " ")] != '/')
            return false;
        *sum += hash_symbol(word, length) * (uint64_t)sign * (uint64_t)power;
    }
    return true;
}

bool units_are_same(const char *a, const char *b)
{
    uint64_t left, right;
    return strcmp(a, b) == 0 ||
           (hash_product(a, &left) && hash_product(b, &right) && left == right);
}
