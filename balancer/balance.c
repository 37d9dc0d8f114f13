#include "balancer/await.h"
#include "balancer/pass.h"

static bool find_scope(Atlas *atlas, const char *path, Scope *scope, GError **error)
{
    *scope = EVERYTHING;
    if (!path || !*path)
        return true;
    g_auto(GStrv) names = g_strsplit(path, "/", 3);
    if (names[1] && names[2])
        return error_set(error, EINVAL, "%s is inside a column; name the mount, a table or a column", path);
    g_autoptr(GPtrArray) schemas = atlas_schemas(atlas);
    for (size_t i = 0; i < schemas->len; i++) {
        const Schema *schema = schemas->pdata[i];
        if (!g_str_equal(schema->name, names[0]))
            continue;
        const Column *column = names[1] ? schema_column_named(schema, names[1]) : NULL;
        *scope = (Scope){schema->id, column ? column->id : ALL_COLUMNS};
        return column || !names[1] || error_set(error, ENOENT, "there is no column %s", path);
    }
    return error_set(error, ENOENT, "there is no table %s", names[0]);
}

static json_t *describe(Atlas *atlas, const Chart *chart, const Plan *plan)
{
    json_t *moves = json_array();
    json_int_t sum = 0;
    for (const Move *move = plan->moves; move < plan->moves + plan->move_count; move++) {
        const RegionReport *region = chart->reports->pdata[move->region];
        g_autoptr(Schema) schema = atlas_schema(atlas, region->placement->table);
        json_int_t bytes = move->kind == MOVE_COPY ? (json_int_t)region->size.bytes : 0;
        sum += bytes;
        json_array_append_new(
            moves, json_pack("{s:o, s:o, s:s, s:o, s:o, s:I}", "table", json_text(schema ? schema->name : ""),
                             "start", json_text(region->placement->start), "kind",
                             move->kind == MOVE_COPY ? "copy" : "primary", "from",
                             json_text(chart_node(chart, move->from)->member->name), "to",
                             json_text(chart_node(chart, move->to)->member->name), "bytes", bytes));
    }
    return json_pack("{s:o, s:I}", "moves", moves, "bytes", sum);
}

json_t *errand_balance(const Errand *errand, GError **error)
{
    Atlas *atlas = cluster_atlas(errand->cluster);
    g_autofree char *path = json_exact_get(json_object_get(errand->request, "path"));
    bool by_count = errand_flag(errand, "by_count");
    bool is_dry = errand_flag(errand, "dry_run");
    Scope scope;
    if (!atlas_catch_up(atlas, error) || !find_scope(atlas, path, &scope, error))
        return NULL;
    if (!is_dry && atlas_settings(atlas).paused) {
        error_set(error, ECANCELED, "balancing is paused; `regionfs cluster set --resume` allows it again");
        return NULL;
    }
    g_autoptr(Chart) chart = chart_new(errand->cluster, scope);
    g_autoptr(Plan) plan = pass_plan(chart, scope, by_count ? PLAN_BY_COUNT : PLAN_BY_CAPACITY, error);
    if (plan &&
        (is_dry || (pass_order(errand->cluster, chart, plan, 0, error) &&
                    (errand_flag(errand, "no_wait") || await_moves(errand, scope.table, NULL, error)))))
        return describe(atlas, chart, plan);
    return NULL;
}
