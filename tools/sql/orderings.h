/* Finds the names that a condition orders against a number, as in "age > 60", "60 < age" and
 * "age BETWEEN 1 AND 2". Pure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *text;
    size_t size;
    GRegex *after_name, *before_name, *end_of_operand;
    const char *awaited; /* where a name would follow a number and an operator */
} Orderings;

/* Borrows `text`. */
Orderings orderings_of(const char *text);
void orderings_clear(Orderings *orderings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Orderings, orderings_clear)

/* Takes the text's tokens in turn, and tells whether this one is such a name. */
bool orderings_see(Orderings *orderings, const char *start, const char *end);
