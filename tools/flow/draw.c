/* A flow for people and for programs. */
#include "base/age.h"
#include "base/log.h"
#include "tools/flow/flow.h"

#include <string.h>

enum { ACTION_CHARACTERS_MAX = 70 };

static const FlowStep *step_at(const GPtrArray *steps, size_t index)
{
    return steps->pdata[index];
}

static json_t *describe_step(const FlowStep *step)
{
    json_t *after = json_array();
    for (size_t i = 0; i < step->after->len; i++)
        json_array_append_new(after, json_string(step_at(step->after, i)->name));
    return json_pack("{s:s, s:s, s:s, s:o, s:i, s:s*, s:s*, s:s*, s:o*, s:i, s:b}", "name", step->name,
                     "kind", step_kind_names[step->kind], "action", step->action, "after", after, "stage",
                     step->stage, "into", step->into, "output", step->output, "format", step->format,
                     "timeout", step->timeout ? json_integer((json_int_t)step->timeout) : NULL, "retries",
                     step->retries, "may_fail", step->may_fail);
}

static char *time_text(const Flow *flow, size_t index)
{
    unsigned seconds = g_array_index(flow->at, unsigned, index);
    return g_strdup_printf(seconds % 60 ? "%02u:%02u:%02u" : "%02u:%02u%.0u", seconds / 3600,
                           seconds / 60 % 60, seconds % 60);
}

json_t *flow_describe(const Flow *flow)
{
    json_t *steps = json_array(), *at = json_array(), *on = json_array();
    for (size_t i = 0; i < flow->steps->len; i++)
        json_array_append_new(steps, describe_step(step_at(flow->steps, i)));
    for (size_t i = 0; i < flow->at->len; i++) {
        g_autofree char *time = time_text(flow, i);
        json_array_append_new(at, json_string(time));
    }
    for (char **path = flow->on; *path; path++)
        json_array_append_new(on, json_string(*path));
    g_autofree char *every = flow->every ? age_text(flow->every) : NULL;
    return json_pack("{s:o, s:s?, s:{s:s?, s:o, s:o}, s:o}", "name", json_text(flow->name), "mount",
                     flow->mount, "schedule", "every", every, "at", at, "on", on, "steps", steps);
}

char *flow_draw_dot(const Flow *flow)
{
    GString *out = g_string_new("digraph {\n  rankdir=LR\n  node [shape=box]\n");
    for (size_t i = 0; i < flow->steps->len; i++) {
        const FlowStep *step = step_at(flow->steps, i); /* a name has no character that needs escaping */
        g_string_append_printf(out, "  \"%s\" [label=\"%s\\n%s\"]\n", step->name, step->name,
                               step_kind_names[step->kind]);
        for (size_t j = 0; j < step->after->len; j++)
            g_string_append_printf(out, "  \"%s\" -> \"%s\"\n", step_at(step->after, j)->name, step->name);
    }
    return g_string_free(g_string_append(out, "}\n"), false);
}

/* A step's line runs down a lane, as far as the last step that depends on it. */
typedef struct {
    size_t lane, last;
} Track;

typedef struct {
    const Flow *flow;
    Track *tracks;
    size_t *owners; /* by lane: the step that had it last */
    size_t lanes;
} Drawing;

/* Whether a line comes down the lane into the row of the step `row`. */
static bool reaches(const Drawing *drawing, size_t lane, size_t row)
{
    size_t owner = drawing->owners[lane];
    return lane < drawing->lanes && owner < row && drawing->tracks[owner].last >= row;
}

static bool feeds(const Drawing *drawing, size_t lane, const FlowStep *step)
{
    return reaches(drawing, lane, step->index) &&
           g_ptr_array_find(step->after, step_at(drawing->flow->steps, drawing->owners[lane]), NULL);
}

/* That of its rightmost dependency if that ends here, and else the first free one beyond. */
static size_t choose_lane(const Drawing *drawing, const FlowStep *step)
{
    size_t lane = 0;
    for (size_t i = 0; i < step->after->len; i++)
        lane = MAX(lane, drawing->tracks[step_at(step->after, i)->index].lane);
    if (feeds(drawing, lane, step) && !reaches(drawing, lane, step->index + 1))
        return lane;
    while (reaches(drawing, lane, step->index))
        lane++;
    return lane;
}

static GString *draw_row(const Drawing *drawing, const FlowStep *step, size_t own)
{
    GString *row = g_string_new(NULL);
    bool is_joining = false;
    for (size_t lane = 0; lane < MAX(drawing->lanes, own + 1); lane++) {
        bool goes_on = reaches(drawing, lane, step->index + 1), is_fed = feeds(drawing, lane, step);
        const char *fork = is_joining ? (goes_on ? "┼" : "┴") : (goes_on ? "├" : "└");
        g_string_append(row, lane == own ? "●" : is_fed ? fork : goes_on ? "│" : is_joining ? "─" : " ");
        is_joining = (is_joining || is_fed) && lane < own;
        g_string_append(row, is_joining ? "─" : " ");
    }
    return row;
}

static char *summary_of(const FlowStep *step)
{
    g_autoptr(GRegex) spaces = g_regex_new("\\s+", 0, 0, NULL);
    g_autofree char *line = g_regex_replace_literal(spaces, step->action, -1, 0, " ", 0, NULL);
    bool is_long = g_utf8_strlen(line, -1) > ACTION_CHARACTERS_MAX;
    if (is_long)
        *g_utf8_offset_to_pointer(line, ACTION_CHARACTERS_MAX - 1) = '\0';
    g_autofree char *shown = log_printable(line);
    return g_strconcat(shown, is_long ? "…" : "", NULL);
}

static void put_padded(GString *out, const char *text, size_t width)
{
    g_string_append_printf(out, "%s%*s", text, (int)(width - g_utf8_strlen(text, -1)), "");
}

static void put_schedule(GString *out, const Flow *flow)
{
    g_autofree char *every = flow->every ? age_text(flow->every) : NULL;
    if (every)
        g_string_append_printf(out, "every %s\n", every);
    for (size_t i = 0; i < flow->at->len; i++) {
        g_autofree char *time = time_text(flow, i);
        g_string_append_printf(out, "at %s\n", time);
    }
    for (char **path = flow->on; *path; path++) {
        g_autofree char *shown = log_printable(*path);
        g_string_append_printf(out, "when rows change in %s\n", shown);
    }
    g_string_append(out, out->len ? "\n" : "");
}

char *flow_draw(const Flow *flow)
{
    size_t count = flow->steps->len, name_width = 0;
    g_autofree Track *tracks = g_new0(Track, count);
    g_autofree size_t *owners = g_new0(size_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        const FlowStep *step = step_at(flow->steps, i);
        name_width = MAX(name_width, (size_t)g_utf8_strlen(step->name, -1));
        for (size_t j = 0; j < step->after->len; j++)
            tracks[step_at(step->after, j)->index].last = i;
    }
    Drawing drawing = {flow, tracks, owners, 0};
    g_autoptr(GPtrArray) rows =
        g_ptr_array_new_with_free_func(g_free); /* the gap above each step, and its own */
    for (size_t i = 0; i < count; i++) {
        GString *gap = g_string_new(NULL);
        for (size_t lane = 0; lane < drawing.lanes; lane++)
            g_string_append(gap, reaches(&drawing, lane, i) ? "│ " : "  ");
        g_ptr_array_add(rows, g_strchomp(g_string_free(gap, false)));
        size_t lane = tracks[i].lane = choose_lane(&drawing, step_at(flow->steps, i));
        g_ptr_array_add(rows, g_string_free(draw_row(&drawing, step_at(flow->steps, i), lane), false));
        owners[lane] = i;
        drawing.lanes = MAX(drawing.lanes, lane + 1);
    }
    GString *out = g_string_new(NULL);
    put_schedule(out, flow);
    for (size_t i = 0; i < count; i++) {
        const FlowStep *step = step_at(flow->steps, i);
        g_autofree char *summary = summary_of(step);
        if (i)
            g_string_append_printf(out, "%s\n", (char *)rows->pdata[2 * i]);
        put_padded(out, rows->pdata[2 * i + 1], 2 * drawing.lanes + 1);
        put_padded(out, step->name, name_width + 2);
        g_string_append_printf(out, "%s: %s\n", step_kind_names[step->kind], summary);
    }
    return g_string_free(out, false);
}
