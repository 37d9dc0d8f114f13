/* The Common and Combined Log Formats of Apache and nginx:
 *   host ident user [time] "request" status size "referrer" "agent" */
#include "tools/load/format.h"

#include "base/trim.h"
#include "tools/load/moment.h"

#include <string.h>
#include <time.h>

enum { HOST, IDENT, USER, TIME, METHOD, PATH, PROTOCOL, STATUS, SIZE, REFERRER, AGENT, EXTRA, FIELD_COUNT };

static const char *const field_names[] = {"host",  "ident",    "user",   "time", "method",
                                          "path",  "protocol", "status", "size", "referrer",
                                          "agent", "extra",    NULL};

typedef struct {
    Slice values[FIELD_COUNT];
    char written[sizeof "00/Aaa/0000:00:00:00 +0000"]; /* the last time, and what became of it */
    char iso[sizeof "-0000-00-00T00:00:00Z"];
} Request;

static Slice after(Slice text, size_t count)
{
    return (Slice){text.data + count, text.size - count};
}

static bool skip_byte(Slice *rest, uint8_t byte)
{
    bool is_there = rest->size && rest->data[0] == byte;
    *rest = after(*rest, is_there);
    return is_there;
}

/* Takes what comes before `end`, and passes both. If there is none, takes all and returns false. */
static bool take_until(Slice *rest, char end, Slice *taken)
{
    const uint8_t *found = memchr(rest->data, end, rest->size);
    *taken = (Slice){rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = after(*rest, taken->size + (found != NULL));
    return found != NULL;
}

/* Escapes stay as the server wrote them. */
static bool take_quoted(Slice *rest, Slice *taken)
{
    if (!skip_byte(rest, '"'))
        return false;
    const uint8_t *start = rest->data;
    for (Slice part; take_until(rest, '"', &part);) {
        size_t backslashes = 0;
        while (backslashes < part.size && part.data[part.size - backslashes - 1] == '\\')
            backslashes++;
        if (backslashes % 2 == 0) {
            *taken = (Slice){start, part.data + part.size - start};
            return !rest->size || skip_byte(rest, ' ');
        }
    }
    return false;
}

static bool is_number(Slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!g_ascii_isdigit(text.data[i]))
            return false;
    return text.size > 0;
}

static bool take_count(Slice *rest, Slice *taken)
{
    take_until(rest, ' ', taken);
    if (taken->size != 1 || taken->data[0] != '-')
        return is_number(*taken);
    taken->size = 0;
    return true;
}

static bool take_time(Slice *rest, Request *request)
{
    Slice text;
    if (!take_until(rest, ']', &text) || !skip_byte(rest, ' ') || text.size != sizeof request->written - 1)
        return false;
    if (!*request->written || memcmp(text.data, request->written, text.size) != 0) {
        int64_t seconds;
        struct tm parts;
        if (!moment_parse_log(text, &seconds) || !gmtime_r(&(time_t){seconds}, &parts))
            return false;
        request->values[TIME] =
            slice_of(request->iso, strftime(request->iso, sizeof request->iso, "%FT%TZ", &parts));
        memcpy(request->written, text.data, text.size);
    }
    return true;
}

/* What is no HTTP request, as scanners send, stays whole as the path. */
static void divide_request(Slice line, Slice *values)
{
    if (!take_until(&line, ' ', &values[METHOD])) {
        values[PATH] = values[METHOD];
        values[METHOD] = values[PROTOCOL] = line;
        return;
    }
    const uint8_t *space = memrchr(line.data, ' ', line.size);
    Slice last = after(line, space ? (size_t)(space - line.data) + 1 : line.size);
    bool has_protocol = slice_has_prefix(last, slice_of("HTTP/", strlen("HTTP/")));
    values[PATH] = (Slice){line.data, has_protocol ? line.size - last.size - 1 : line.size};
    values[PROTOCOL] = (Slice){last.data, has_protocol ? last.size : 0};
}

/* Returns what is wrong, or NULL. */
static const char *parse_request(Slice rest, Request *request)
{
    Slice *values = request->values, line;
    if (!take_until(&rest, ' ', &values[HOST]) || !take_until(&rest, ' ', &values[IDENT]) ||
        !take_until(&rest, '[', &values[USER]))
        return "it does not start with a host, two names and a [time]";
    values[USER] = trim_spaces(values[USER]);
    if (!take_time(&rest, request))
        return "its time is not written as [17/May/2015:10:05:03 +0000]";
    if (!take_quoted(&rest, &line))
        return "its request lacks a quote";
    divide_request(line, values);
    if (!take_count(&rest, &values[STATUS]) || !take_count(&rest, &values[SIZE]))
        return "its status or size is missing, or no number";
    values[REFERRER] = values[AGENT] = (Slice){0};
    if (rest.size && rest.data[0] == '"') {
        if (!take_quoted(&rest, &values[REFERRER]))
            return "its referrer lacks a quote";
        if (!take_quoted(&rest, &values[AGENT]))
            return "its user agent lacks a quote";
    }
    values[EXTRA] = rest.size ? rest : (Slice){0};
    return NULL;
}

bool access_log_recognises(Slice text)
{
    Request request = {0};
    return text.size && (!parse_request(text, &request) || request.values[TIME].size);
}

static bool take_line(const Reading *reading, Slice text, void *data, GError **error)
{
    Request *request = data;
    const char *fault = parse_request(trim_spaces(text), request);
    uint64_t line = reading->input->line;
    return fault ? loader_reject(reading->loader, line, text, "not a whole line of an access log: %s", fault)
                 : loader_take(reading->loader, request->values, line, text, error);
}

bool access_log_read(const Reading *reading, GError **error)
{
    return format_set_fields(reading, field_names, 0, error) &&
           format_each_line(reading, take_line, &(Request){0}, error);
}
