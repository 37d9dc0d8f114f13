#include "tools/sql/bounds.h"

#include <string.h>

/* The store takes no bound with an empty component. No key lies between such text and the bound just past the
 * components before that one. */
static char *bound_at(const char *text, bool is_past)
{
    const char *gap = strstr(text, "//");
    if (!*text || *text == '/')
        return key_after("");
    if (!gap && !g_str_has_suffix(text, "/"))
        return is_past ? key_after(text) : g_strdup(text);
    g_autofree char *whole = g_strndup(text, gap ? (size_t)(gap - text) : strlen(text) - 1);
    return key_after(whole);
}

static void raise_start(Bounds *bounds, const char *text, bool is_past)
{
    char *start = bound_at(text, is_past);
    bool is_higher = !bounds->start || key_compare(start, bounds->start) > 0;
    g_free(is_higher ? bounds->start : start);
    if (is_higher)
        bounds->start = start;
}

static void lower_stop(Bounds *bounds, const char *text, bool is_past)
{
    char *stop = bound_at(text, is_past);
    bool is_lower = !bounds->stop || key_compare(stop, bounds->stop) < 0;
    g_free(is_lower ? bounds->stop : stop);
    if (is_lower)
        bounds->stop = stop;
}

/* Stops after all text that starts with `prefix`, which is not empty and does not end with the byte 255. */
static void stop_after_prefix(Bounds *bounds, char *prefix)
{
    char *last = prefix + strlen(prefix) - 1;
    *last = (char)(*last == '/' ? 1 : *last + 1 == '/' ? '/' + 1 : *last + 1);
    lower_stop(bounds, prefix, false);
}

/* LIKE ignores the case of ASCII letters, so its matches lie between the prefix in upper and in lower case.
 */
static void narrow_to_pattern(Bounds *bounds, const char *pattern, bool is_like)
{
    size_t length = strcspn(pattern, is_like ? "%_" : "*?[");
    if (!length)
        return;
    g_autofree char *least = is_like ? g_ascii_strup(pattern, (gssize)length) : g_strndup(pattern, length);
    g_autofree char *most = is_like ? g_ascii_strdown(pattern, (gssize)length) : g_strdup(least);
    raise_start(bounds, least, false);
    if (g_utf8_validate(most, -1, NULL))
        stop_after_prefix(bounds, most);
}

void bounds_narrow(Bounds *bounds, BoundKind kind, const char *text)
{
    if (kind == BOUND_GLOB || kind == BOUND_LIKE)
        narrow_to_pattern(bounds, text, kind == BOUND_LIKE);
    if (kind == BOUND_EQUAL || kind == BOUND_AT_LEAST || kind == BOUND_ABOVE)
        raise_start(bounds, text, kind == BOUND_ABOVE);
    if (kind == BOUND_EQUAL || kind == BOUND_AT_MOST || kind == BOUND_BELOW)
        lower_stop(bounds, text, kind != BOUND_BELOW);
}

KeyRange bounds_range(const Bounds *bounds)
{
    return (KeyRange){bounds->start ? bounds->start : "", bounds->stop ? bounds->stop : ""};
}

bool bounds_equal(const Bounds *a, const Bounds *b)
{
    return g_strcmp0(a->start, b->start) == 0 && g_strcmp0(a->stop, b->stop) == 0;
}

void bounds_copy(Bounds *to, const Bounds *from)
{
    bounds_clear(to);
    *to = (Bounds){g_strdup(from->start), g_strdup(from->stop)};
}

void bounds_clear(Bounds *bounds)
{
    g_clear_pointer(&bounds->start, g_free);
    g_clear_pointer(&bounds->stop, g_free);
}
