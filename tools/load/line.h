/* Lines of an Input, at the speed of memchr(). They end with LF, CRLF or CR. */
#pragma once

#include "tools/import/input.h"
#include "tools/load/sink.h"

#define EXCERPT_BYTES 200 /* of a line that is too long, for the rejects */
#define LINE_TOO_LONG "a record may have at most 16 MiB"
#define LINE_NOT_UTF8                                                                                        \
    "this is not UTF-8, or has a zero byte; save the file as UTF-8, or pipe it through iconv"

/* Offsets count from the first byte ahead. */
typedef struct {
    size_t end;       /* of its text */
    size_t next;      /* where the next line starts; `end` if no break follows */
    bool is_too_long; /* it goes on past ROW_BYTES_MAX, where it is cut */
} Line;

/* Finds the end of the line that goes on at `offset`. False at the end of the input, and for a last line that
 * a failed read has cut short. */
bool line_find(Input *input, size_t offset, Line *line);

/* Skips all up to the end of `line`, which is the last of `count`. */
void line_skip(Input *input, const Line *line, uint64_t count);

/* Skips a byte order mark, which files that were joined have on any line. */
void line_skip_mark(Input *input);

bool text_is_utf8(Slice text); /* with no zero byte */
