#include "tools/load/moment.h"

#include <string.h>
#include <time.h>

#define LOG_SHAPE "00/Aaa/0000:00:00:00 +0000"
#define MONTHS "janfebmaraprmayjunjulaugsepoctnovdec"

static int digits_at(Slice text, size_t offset, size_t count)
{
    int number = 0;
    for (size_t i = offset; i < offset + count; i++)
        number = 10 * number + text.data[i] - '0';
    return number;
}

static bool has_log_shape(Slice text)
{
    if (text.size != strlen(LOG_SHAPE))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        char wanted = LOG_SHAPE[i], byte = (char)text.data[i];
        if (!(wanted == '0' ? g_ascii_isdigit(byte)
                            : byte == wanted || g_ascii_isalpha(wanted) || (wanted == '+' && byte == '-')))
            return false;
    }
    return true;
}

bool moment_parse_log(Slice text, int64_t *time)
{
    if (!has_log_shape(text))
        return false;
    struct tm parts = {.tm_mday = digits_at(text, 0, 2),
                       .tm_year = digits_at(text, 7, 4) - 1900,
                       .tm_hour = digits_at(text, 12, 2),
                       .tm_min = digits_at(text, 15, 2),
                       .tm_sec = digits_at(text, 18, 2)};
    while (parts.tm_mon < 12 &&
           g_ascii_strncasecmp(&MONTHS[3 * parts.tm_mon], (const char *)text.data + 3, 3) != 0)
        parts.tm_mon++;
    if (!g_date_valid_dmy(parts.tm_mday, parts.tm_mon + 1, parts.tm_year + 1900) || parts.tm_hour > 23 ||
        parts.tm_min > 59 || parts.tm_sec > 60)
        return false;
    int zone = 3600 * digits_at(text, 22, 2) + 60 * digits_at(text, 24, 2);
    *time = timegm(&parts) - (text.data[21] == '-' ? -zone : zone);
    return true;
}

/* Eight digits are a date, and fourteen a date and a time. */
static bool parse_count(const char *text, int64_t *time)
{
    size_t digits = strspn(text, "0123456789");
    const char *rest = text + digits;
    if (*rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (*rest || (digits != 9 && digits != 10 && digits != 12 && digits != 13))
        return false;
    *time = g_ascii_strtoll(text, NULL, 10) / (digits > 10 ? 1000 : 1);
    return digits != 12 || !(g_str_has_prefix(text, "19") || g_str_has_prefix(text, "20"));
}

bool moment_parse(Slice text, DateOrder order, int64_t *time, GError **error)
{
    if (moment_parse_log(text, time))
        return true;
    g_autofree char *copy = g_strndup((const char *)text.data, text.size);
    if (parse_count(copy, time))
        return true;
    DateSpan span;
    if (!date_parse(copy, order, &span, error))
        return false;
    *time = span.start;
    return true;
}
