#include "base/age.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const struct {
    const char *name; /* any start of it will do */
    uint64_t seconds;
} UNITS[] = {{"seconds", 1}, {"secs", 1},     {"minutes", 60},   {"mins", 60},       {"hours", 3600},
             {"hrs", 3600},  {"days", 86400}, {"weeks", 604800}, {"years", 31536000}};

static uint64_t unit_seconds(const char *word)
{
    if (strcmp(word, "M") == 0) /* to some it means months, and a wrong guess would delete their data */
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (g_ascii_strncasecmp(word, UNITS[i].name, strlen(word)) == 0)
            return UNITS[i].seconds;
    return 0;
}

bool age_parse(const char *text, uint64_t *seconds, GError **error)
{
    *seconds = AGE_NEVER;
    if (g_ascii_strcasecmp(text, "none") == 0 || g_ascii_strcasecmp(text, "forever") == 0)
        return true;
    if (g_regex_match_simple("^[0-9]+(\\.[0-9]{1,2})? ?[A-Za-z]*$", text, G_REGEX_RAW, 0)) {
        g_autofree char *number = g_strndup(text, strspn(text, "0123456789. "));
        double age = g_ascii_strtod(number, NULL) * (double)unit_seconds(text + strlen(number));
        if (age >= 1 && age < (double)(AGE_NEVER - 1)) {
            *seconds = (uint64_t)round(age);
            return true;
        }
    }
    return error_set(
        error, EINVAL,
        "\"%s\" is no age; write a number with s, m (minutes), h, d, w or y, such as 30d, or none", text);
}

char *age_text(uint64_t seconds)
{
    size_t i = G_N_ELEMENTS(UNITS) - 1;
    while (seconds % UNITS[i].seconds)
        i--;
    return g_strdup_printf("%" PRIu64 "%c", seconds / UNITS[i].seconds, *UNITS[i].name);
}
