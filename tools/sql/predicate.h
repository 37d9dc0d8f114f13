/* A SQL condition over the named fields of one record, such as "status >= 400 AND path LIKE '/api/%'".
 * Fields take their types as in tools/sql/value.h, but text that is ordered against a number is NULL: SQLite
 * would let "unknown" pass "age > 60". One thread uses a predicate at a time. */
#pragma once

#include "base/bytes.h"

typedef struct Predicate Predicate;

/* Errors: EINVAL unless `condition` is one SQL expression. */
Predicate *predicate_new(const char *condition, GError **error);

/* The same for the rows of a table: the field `key` is always text, and compares in key order. */
Predicate *predicate_new_for_rows(const char *condition, GError **error);

void predicate_free(Predicate *predicate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Predicate, predicate_free)

/* The fields that the condition reads, ending with NULL. They are as it spells them, or after
 * predicate_bind() as the records do. Borrowed until then. */
const char *const *predicate_fields(const Predicate *predicate);

/* Says which fields the records have from now on, in the order of their values. `names` ends with NULL, and
 * is not kept. Letter case counts only between names that differ in nothing else.
 * Errors: EINVAL if the condition reads any other field; the message suggests the nearest. */
bool predicate_bind(Predicate *predicate, const char *const *names, GError **error);

/* `values` has an element for each bound name or, if none were bound, for each of predicate_fields().
 * An empty one is NULL in SQL, and a condition that comes to NULL does not hold.
 * Errors: EINVAL if a function refuses a value, such as malformed JSON. */
bool predicate_test(Predicate *predicate, const Slice *values, bool *holds, GError **error);

/* The start of the first text that was ordered against a number, borrowed; or NULL. */
const char *predicate_first_non_number(const Predicate *predicate);
