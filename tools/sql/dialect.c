#include "tools/sql/dialect.h"

#include "base/suggest.h"
#include "tools/sql/orderings.h"

#include <stdbool.h>
#include <string.h>

static const char *skip_name(const char *at)
{
    while (g_ascii_isalnum(*at) || *at == '_' || *at == '$' || *at & 0x80)
        at++;
    return at;
}

static const char *skip_past(const char *at, const char *end)
{
    const char *found = strstr(at, end);
    return found ? found + strlen(end) : at + strlen(at);
}

/* `at` is at the opening quote. */
static const char *take_quoted(const char *at, GHashTable *words)
{
    char close = *at == '[' ? ']' : *at;
    GString *name = g_string_new(NULL);
    for (at++; *at; g_string_append_c(name, *at++))
        if (*at == close && (*++at != close || close == ']'))
            break;
    g_hash_table_add(words, g_string_free(name, false));
    return at;
}

static const char *take_bare(const char *start, GHashTable *words, bool *needs_quotes)
{
    const char *end = skip_name(start);
    while (*end == ':' && skip_name(end + 1) > end + 1) {
        end = skip_name(end + 1);
        *needs_quotes = true;
    }
    g_autofree char *name = g_strndup(start, end - start);
    bool is_literal = g_ascii_strcasecmp(name, "true") == 0 || g_ascii_strcasecmp(name, "false") == 0;
    if (*needs_quotes || (!g_ascii_isdigit(*name) && !is_literal))
        g_hash_table_add(words, g_steal_pointer(&name));
    return end;
}

static const char *take_token(const char *at, GHashTable *words, bool *needs_quotes)
{
    if (*at == '\'')
        return skip_past(at + 1, "'");
    if (g_str_has_prefix(at, "--"))
        return skip_past(at + 2, "\n");
    if (g_str_has_prefix(at, "/*"))
        return skip_past(at + 2, "*/");
    if (strchr("\"`[", *at))
        return take_quoted(at, words);
    return skip_name(at) > at ? take_bare(at, words, needs_quotes) : at + 1;
}

GHashTable *dialect_words_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static char *translate(const char *sql, GHashTable *words, Orderings *orderings)
{
    GString *out = g_string_new(NULL);
    for (const char *at = sql, *end; *at; at = end) {
        bool needs_quotes = false;
        end = take_token(at, words, &needs_quotes);
        bool is_ordered = orderings && orderings_see(orderings, at, end);
        g_string_append(out, is_ordered ? " CAST(" IF_NUMBER "(" : "");
        g_string_append_printf(out, needs_quotes ? "`%.*s`" : "%.*s", (int)(end - at), at);
        g_string_append(out, is_ordered ? ") AS NUMERIC)" : "");
    }
    return g_string_free(out, false);
}

char *dialect_translate(const char *sql, GHashTable *words)
{
    return translate(sql, words, NULL);
}

char *dialect_translate_condition(const char *condition, GHashTable *words)
{
    g_auto(Orderings) orderings = orderings_of(condition);
    return translate(condition, words, &orderings);
}

char *dialect_restore(const char *title)
{
    g_autoptr(GRegex) quoted = g_regex_new("`([^` ]+:[^` ]+)`", G_REGEX_RAW, 0, NULL);
    return g_regex_replace(quoted, title, -1, 0, "\\1", 0, NULL);
}

typedef struct {
    unsigned members, spelled, numbered;
} Likeness;

static Likeness *likeness_of(GHashTable *all, const char *name)
{
    g_autofree char *folded = g_ascii_strdown(name, -1);
    Likeness *likeness = g_hash_table_lookup(all, folded);
    if (!likeness)
        g_hash_table_insert(all, g_steal_pointer(&folded), likeness = g_new0(Likeness, 1));
    return likeness;
}

GStrv dialect_distinguish(const char *const *names, GHashTable *words)
{
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    size_t count = 0;
    for (; names[count]; count++) {
        Likeness *likeness = likeness_of(all, names[count]);
        likeness->members++;
        likeness->spelled += g_hash_table_contains(words, names[count]);
    }
    GStrv distinct = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        Likeness *likeness = likeness_of(all, names[i]);
        likeness->numbered++;
        bool is_clear =
            likeness->members == 1 || (likeness->spelled == 1 && g_hash_table_contains(words, names[i]));
        distinct[i] = is_clear ? g_strdup(names[i]) : g_strdup_printf("%s#%u", names[i], likeness->numbered);
    }
    return distinct;
}

static bool needs_double_quotes(const char *name)
{
    while (*(name = skip_name(name)) == ':')
        name++;
    return *name;
}

char *dialect_advise(const char *name, const char *const *names)
{
    const char *nearest = suggest_nearest(name, names);
    for (size_t i = 0; names[i]; i++) {
        const char *colon = strchr(names[i], ':');
        if (colon && g_ascii_strcasecmp(colon + 1, name) == 0)
            return g_strdup_printf("; did you mean %s?", names[i]);
        if (g_str_has_prefix(names[i], name) && names[i][strlen(name)] &&
            strchr("-. ", names[i][strlen(name)]))
            nearest = names[i]; /* SQL has ended the name there */
    }
    if (nearest)
        return g_strdup_printf(needs_double_quotes(nearest) ? "; did you mean \"%s\", in double quotes?"
                                                            : "; did you mean %s?",
                               nearest);
    enum { LISTED_MAX = 12 };
    GString *advice = g_string_new(*names ? "; there are " : "");
    for (size_t i = 0; names[i] && i <= LISTED_MAX; i++)
        g_string_append_printf(advice, "%s%s", i ? ", " : "", i < LISTED_MAX ? names[i] : "and more");
    return g_string_free(advice, false);
}
