/* CSV that is safe to open in a spreadsheet. Pure. */
#pragma once

#include "base/bytes.h"

/* Appends one field, with a comma before it unless it is the first of its line. The caller ends the line.
 * Text that a spreadsheet would run as a formula gets an apostrophe in front; a number such as -4.5 does not.
 * Bytes that are not UTF-8 become U+FFFD. */
void spreadsheet_put_field(GString *line, Slice field, bool is_first);
