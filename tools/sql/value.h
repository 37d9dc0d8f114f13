/* The values of SQL, and which of them a cell holds. Pure. */
#pragma once

#include "base/bytes.h"
#include "base/json.h"

typedef enum { SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_TEXT, SQL_BLOB } SqlType;

typedef struct {
    SqlType type;
    int64_t integer;
    double real;
    Slice bytes; /* of text or a blob; borrowed, with no NUL at the end */
} SqlValue;

/* Without its final line end, a cell is NULL if it is blank or "n/a", a number if it spells one, a blob if it
 * is not UTF-8, and else text. Digits that a number would lose, as in 007, stay text. */
SqlValue sql_value_of_cell(Slice cell);

/* Appends the value as text: nothing for NULL, a real with the digits that give it back, a blob in hex. */
void sql_value_print(const SqlValue *value, GString *out);

/* A new JSON value. A blob is a string in hex, and an infinite number is null. */
json_t *sql_value_json(const SqlValue *value);
