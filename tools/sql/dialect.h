/* What regionfs adds to the text of SQL: names such as meta:age need no quotes. Pure. */
#pragma once

#include <glib.h>

/* Returns `sql` for SQLite, and adds each name that it spells, keywords too, to the set `words`.
 * The caller frees the result. */
char *dialect_translate(const char *sql, GHashTable *words);
GHashTable *dialect_words_new(void);

/* The same, but a name that <, >, <=, >= or BETWEEN compares with a number goes through IF_NUMBER(), which
 * the caller defines. */
#define IF_NUMBER "if_number"
char *dialect_translate_condition(const char *condition, GHashTable *words);

/* Takes the quotes that dialect_translate() added off the title of a result's column. The caller frees it. */
char *dialect_restore(const char *title);

/* SQLite ignores letter case, and the store does not. Returns `names` as a query with these `words` sees
 * them: of those that differ only in case, each gets "#1", "#2" and so on, but for one that the query alone
 * spells. The caller frees the result. */
GStrv dialect_distinguish(const char *const *names, GHashTable *words);

/* The end of a message about `name`, which is none of `names`: the nearest, or else some of them.
 * The caller frees it. */
char *dialect_advise(const char *name, const char *const *names);
