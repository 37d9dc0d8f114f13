#include "tools/load/template.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/key.h"
#include "base/limits.h"
#include "tools/load/moment.h"

#include <string.h>
#include <time.h>

enum { SALTS_DEFAULT = 16, SALTS_MAX = 1000, DIGITS_MAX = 20 };

typedef enum {
    PART_TEXT,
    PART_FIELD,
    PART_ESCAPED,
    PART_NUMBER,
    PART_DATE,
    PART_LINE,
    PART_FILE,
    PART_SALT
} PartKind;

typedef struct {
    PartKind kind;
    char *text;      /* to copy, or a date's format */
    unsigned field;  /* an index into the template's fields */
    uint64_t number; /* of digits, or of salts */
    /* A date's last value and what became of it, since a log has many records a second. */
    GByteArray *value;
    GString *formatted;
} Part;

struct Template {
    GArray *parts;
    GPtrArray *fields;
    DateOrder order;
    uint64_t salts; /* 0 if it has none */
    GString *key;
};

static void part_clear(void *data)
{
    Part *part = data;
    g_free(part->text);
    if (part->value) {
        g_byte_array_unref(part->value);
        g_string_free(part->formatted, true);
    }
}

static bool parse_number(const char *name, const char *text, uint64_t most, uint64_t *number, GError **error)
{
    return g_ascii_string_to_unsigned(text, 10, 1, most, number, NULL) ||
           error_set(error, EINVAL, "{%s:…} takes a number from 1 to %u, not \"%s\"", name, (unsigned)most,
                     text);
}

static bool parse_field(Template *recipe, const char *name, const char *form, Part *part, GError **error)
{
    *part = (Part){.kind = PART_FIELD, .field = recipe->fields->len};
    g_ptr_array_add(recipe->fields, g_strdup(name));
    if (!*name)
        return error_set(error, EINVAL, "{} names no field");
    if (!form)
        return true;
    if (strchr(form, '%')) {
        *part = (Part){PART_DATE, g_strdup(form), part->field, 0, g_byte_array_new(), g_string_new(NULL)};
        return true;
    }
    part->kind = strcmp(form, "escape") == 0 ? PART_ESCAPED : PART_NUMBER;
    return part->kind == PART_ESCAPED ||
           g_ascii_string_to_unsigned(form, 10, 1, DIGITS_MAX, &part->number, NULL) ||
           error_set(error, EINVAL,
                     "{%s:%s} is none of {FIELD:DIGITS}, {FIELD:%%Y-%%m-%%d} and {FIELD:escape}; put a name "
                     "that has a colon in double quotes",
                     name, form);
}

/* `inside` is what stood between the braces. It is changed. */
static bool parse_placeholder(Template *recipe, char *inside, Part *part, GError **error)
{
    char *quote = *inside == '"' ? strchr(inside + 1, '"') : NULL;
    char *form = strchr(quote ? quote : inside, ':');
    if (form)
        *form++ = '\0';
    if (quote) {
        *quote = '\0';
        return parse_field(recipe, inside + 1, form, part, error);
    }
    const char *name = g_strstrip(inside);
    if (strcmp(name, "line") == 0) {
        part->kind = PART_LINE;
        return !form || parse_number(name, form, DIGITS_MAX, &part->number, error);
    }
    if (strcmp(name, "file") == 0) {
        part->kind = PART_FILE;
        return !form || error_set(error, EINVAL, "{file} takes no format");
    }
    if (strcmp(name, "salt") != 0)
        return parse_field(recipe, name, form, part, error);
    if (recipe->salts)
        return error_set(error, EINVAL, "a key takes one {salt}");
    part->kind = PART_SALT;
    recipe->salts = SALTS_DEFAULT;
    return !form || parse_number(name, form, SALTS_MAX, &recipe->salts, error);
}

/* Reads one part, and moves `*text` past it. */
static bool parse_part(Template *recipe, const char **text, Part *part, GError **error)
{
    const char *start = *text;
    size_t length = strcspn(start, "{}");
    if (length || start[0] == start[1]) {
        *part = (Part){PART_TEXT, g_strndup(start, MAX(length, 1)), .number = 0};
        *text += length ? length : 2;
        return true;
    }
    length = strcspn(start + 1, "{}");
    if (*start == '}' || start[length + 1] != '}')
        return error_set(error, EINVAL, "a brace has no partner; write {{ or }} for a brace itself");
    *text += length + 2;
    g_autofree char *inside = g_strndup(start + 1, length);
    return parse_placeholder(recipe, inside, part, error);
}

/* A template that can give no key is one mistake, and not one for each record. */
static bool check_shape(const Template *recipe, GError **error)
{
    g_autoptr(GString) sample = g_string_new(NULL);
    for (size_t i = 0; i < recipe->parts->len; i++) {
        const Part *part = &g_array_index(recipe->parts, Part, i);
        g_string_append(sample, part->kind == PART_TEXT ? part->text : "x");
    }
    return (sample->len && key_validate(sample->str, NULL)) ||
           error_set(error, EINVAL,
                     "it gives no key: a part between slashes is empty, too long, \".\" or \"..\"");
}

Template *template_parse(const char *text, DateOrder order, GError **error)
{
    g_autoptr(Template) recipe = g_new(Template, 1);
    *recipe = (Template){g_array_new(false, true, sizeof(Part)), g_ptr_array_new_with_free_func(g_free),
                         order, 0, g_string_new(NULL)};
    g_array_set_clear_func(recipe->parts, part_clear);
    bool is_good = true;
    for (const char *rest = text; is_good && *rest;) {
        g_array_set_size(recipe->parts, recipe->parts->len + 1);
        is_good =
            parse_part(recipe, &rest, &g_array_index(recipe->parts, Part, recipe->parts->len - 1), error);
    }
    g_ptr_array_add(recipe->fields, NULL);
    if (is_good && check_shape(recipe, error))
        return g_steal_pointer(&recipe);
    g_prefix_error(error, "--key '%s': ", text);
    return NULL;
}

void template_free(Template *recipe)
{
    g_array_unref(recipe->parts);
    g_ptr_array_unref(recipe->fields);
    g_string_free(recipe->key, true);
    g_free(recipe);
}

const char *const *template_fields(const Template *recipe)
{
    return (const char *const *)recipe->fields->pdata;
}

static void insert_number(GString *key, size_t position, uint64_t number, size_t width)
{
    char digits[DIGITS_MAX], *end = digits + DIGITS_MAX, *start = end;
    for (; number || start == end || (size_t)(end - start) < width; number /= 10)
        *--start = (char)('0' + number % 10);
    g_string_insert_len(key, (gssize)position, start, end - start);
}

static void insert_salt(const Template *recipe, GString *key, size_t position, uint64_t salt)
{
    insert_number(key, position, salt, 1 + (recipe->salts > 10) + (recipe->salts > 100));
}

GStrv template_salt_cuts(const Template *recipe)
{
    g_autoptr(GStrvBuilder) cuts = g_strv_builder_new();
    g_autoptr(GString) key = g_string_new(NULL);
    const Part *part = (const Part *)recipe->parts->data;
    for (; recipe->salts && part->kind == PART_TEXT; part++)
        g_string_append(key, part->text);
    size_t length = key->len;
    for (uint64_t salt = 1; part->kind == PART_SALT && salt < recipe->salts; salt++) {
        insert_salt(recipe, g_string_truncate(key, length), length, salt);
        g_strv_builder_add(cuts, key->str);
    }
    return g_strv_builder_end(cuts);
}

static void append_escaped(GString *key, Slice value)
{
    for (size_t i = 0; i < value.size; i++) {
        char byte = (char)value.data[i];
        if (byte == '%' || byte == '/' || (i == 0 && byte == '.'))
            g_string_append_printf(key, "%%%02X", byte);
        else
            g_string_append_c(key, byte);
    }
}

static bool append_padded(GString *key, Slice value, size_t width, GError **error)
{
    for (size_t i = 0; i < value.size; i++)
        if (!g_ascii_isdigit(value.data[i]))
            return error_set(error, EINVAL, "\"%.*s\" is not a whole number", (int)value.size, value.data);
    for (size_t i = value.size; i < width; i++)
        g_string_append_c(key, '0');
    g_string_append_len(key, (const char *)value.data, (gssize)value.size);
    return true;
}

static bool format_date(Part *part, Slice value, DateOrder order, GError **error)
{
    int64_t seconds;
    if (!moment_parse(value, order, &seconds, error)) {
        if (error && error_code(*error) == EDOM)
            g_prefix_error(error, "give --dates day-first or month-first: ");
        return false;
    }
    struct tm parts;
    char text[4 * NAME_BYTES_MAX];
    /* The format is the user's, and strftime() has no arguments for it to get wrong. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (!gmtime_r(&(time_t){seconds}, &parts) || !strftime(text, sizeof text, part->text, &parts))
        return error_set(error, EINVAL, "the date cannot be written as %s", part->text);
#pragma GCC diagnostic pop
    g_string_assign(part->formatted, text);
    put_raw(g_byte_array_set_size(part->value, 0), value);
    return true;
}

static bool append_field(Template *recipe, Part *part, Slice value, GError **error)
{
    if (!value.size || memchr(value.data, 0, value.size))
        return error_set(error, EINVAL,
                         value.size   ? "it has a zero byte"
                         : value.data ? "it is empty"
                                      : "it is missing");
    if (part->kind == PART_NUMBER)
        return append_padded(recipe->key, value, part->number, error);
    if (part->kind == PART_DATE) {
        if (slice_compare(value, slice_of_array(part->value)) != 0 &&
            !format_date(part, value, recipe->order, error))
            return false;
        value = slice_of(part->formatted->str, part->formatted->len);
    }
    if (part->kind == PART_ESCAPED)
        append_escaped(recipe->key, value);
    else
        g_string_append_len(recipe->key, (const char *)value.data, (gssize)value.size);
    return true;
}

const char *template_expand(Template *recipe, const Slice *values, const char *file, uint64_t line,
                            GError **error)
{
    GString *key = g_string_truncate(recipe->key, 0);
    size_t salt_position = 0;
    for (size_t i = 0; i < recipe->parts->len; i++) {
        Part *part = &g_array_index(recipe->parts, Part, i);
        if (part->kind == PART_TEXT) {
            g_string_append(key, part->text);
        } else if (part->kind == PART_LINE) {
            insert_number(key, key->len, line, part->number);
        } else if (part->kind == PART_FILE) {
            g_string_append(key, file);
        } else if (part->kind == PART_SALT) {
            salt_position = key->len;
        } else if (!append_field(recipe, part, values[part->field], error)) {
            g_prefix_error(error, "the key needs the field \"%s\": ", template_fields(recipe)[part->field]);
            return NULL;
        }
    }
    if (recipe->salts)
        insert_salt(recipe, key, salt_position, hash_bytes(slice_of(key->str, key->len), 0) % recipe->salts);
    return key->str;
}
