#include "tools/sql/orderings.h"

#include <string.h>

#define NUMBER "\\.?\\d[\\d.]*+(?:e[-+]?\\d++)?+(?![\\w:]|\\s*\\|\\|)"

Orderings orderings_of(const char *text)
{
    GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_ANCHORED;
    return (Orderings){
        .text = text,
        .size = strlen(text),
        .after_name = g_regex_new("\\s*(?:[<>]=?|(?:not\\s+)?between)\\s*[-+]?" NUMBER, flags, 0, NULL),
        .before_name = g_regex_new(NUMBER "\\s*[<>]=?\\s*", flags, 0, NULL),
        .end_of_operand = g_regex_new("\\s*(?:$|[)a-z])", flags, 0, NULL),
    };
}

void orderings_clear(Orderings *orderings)
{
    g_regex_unref(orderings->after_name);
    g_regex_unref(orderings->before_name);
    g_regex_unref(orderings->end_of_operand);
}

/* Returns the end of the match that starts at `at`, or NULL. */
static const char *match_at(const Orderings *orderings, const GRegex *regex, const char *at)
{
    g_autoptr(GMatchInfo) match = NULL;
    int end;
    return g_regex_match_full(regex, orderings->text, (gssize)orderings->size, (int)(at - orderings->text), 0,
                              &match, NULL) &&
                   g_match_info_fetch_pos(match, 0, NULL, &end)
               ? orderings->text + end
               : NULL;
}

/* `key` is always text, and the others are words of SQL that can stand beside an operator. */
static bool may_be_field(const char *start, const char *end)
{
    static const char *const others[] = {"key", "not", "case", "end", "isnull", "notnull", "between", NULL};
    g_autofree char *word = g_ascii_strdown(start, end - start);
    return (g_ascii_isalnum(*start) || *start & 0x80 || strchr("_\"`[", *start)) &&
           !g_strv_contains(others, word);
}

bool orderings_see(Orderings *orderings, const char *start, const char *end)
{
    if (g_ascii_isdigit(*start) && !memchr(start, ':', end - start)) {
        orderings->awaited = match_at(orderings, orderings->before_name, start);
        return false;
    }
    return may_be_field(start, end) && (start == orderings->text || start[-1] != '.') &&
           (match_at(orderings, orderings->after_name, end) ||
            (start == orderings->awaited && match_at(orderings, orderings->end_of_operand, end)));
}
