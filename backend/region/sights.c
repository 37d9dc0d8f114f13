/* What the store's audit finds, with its keys as addresses. */
#include "region/records.h"

#include "region/sheet_walk.h"
#include "store/audit.h"

typedef struct {
    uint32_t table;
    const Audit *audit;
    SheetWalk *sheets; /* in a walk over entries, else NULL */
} Auditor;

static void report(void *data, const char *where, const char *cause, bool repaired)
{
    const Audit *audit = ((const Auditor *)data)->audit;
    Sight sight = {.kind = SIGHT_FAULT, .where = where, .damage = cause, .repaired = repaired};
    audit->visit(&sight, audit->data, NULL); /* a visitor that has failed fails the next record too */
}

static bool see_record(const Passed *passed, void *data, GError **error)
{
    const Auditor *auditor = data;
    Sight sight = {.table = auditor->table, .value = passed->value, .damage = passed->damage};
    uint32_t table;
    g_autofree char *key = address_decode(passed->key, &table, &sight.address, NULL);
    g_autofree char *next = passed->is_gap ? address_decode(passed->next, &table, &sight.next, NULL) : NULL;
    sight.next.key = next;
    sight.kind = passed->is_gap || !key ? SIGHT_GAP : SIGHT_RECORD;
    if (!key && !sight.damage)
        sight.damage = "a record has a damaged key";
    return (!auditor->sheets || sight.kind == SIGHT_GAP ||
            sheet_walk_show(auditor->sheets, &sight.address, error)) &&
           auditor->audit->visit(&sight, auditor->audit->data, error);
}

bool records_walk(const Records *records, KeyRange range, const Audit *audit, GError **error)
{
    bool is_all = audit->column == ALL_COLUMNS;
    Address first = {audit->space, is_all ? 0 : audit->column, range.start, 0};
    g_autoptr(GByteArray) start = address_bound(records->table, &first, false);
    g_autoptr(GByteArray) stop =
        address_bound(records->table, &(Address){audit->space, audit->column, range.stop, 0}, true);
    g_autoptr(SheetWalk) sheets = audit->space == SPACE_ENTRY ? sheet_walk_new(records, range, audit) : NULL;
    return store_walk(records->store, records->snapshot, slice_of_array(start), slice_of_array(stop),
                      see_record, &(Auditor){records->table, audit, sheets}, error) &&
           (!sheets || sheet_walk_show(sheets, NULL, error));
}

static bool see_body(BodyPart *part, void *data, GError **error)
{
    const Audit *audit = ((const Auditor *)data)->audit;
    Sight sight = {.kind = SIGHT_BODY,
                   .offset = part->offset,
                   .bytes = part->bytes,
                   .damage = part->damage,
                   .is_dropped = part->is_dropped};
    g_autofree char *key = address_decode(part->body, &sight.table, &sight.address, NULL);
    if (!key) {
        report(data, "(db)", "a file's data has a damaged key", false);
        return true;
    }
    bool visited = audit->visit(&sight, audit->data, error);
    part->is_wanted = sight.is_wanted;
    return visited;
}

bool records_audit_bodies(const Records *records, const Audit *audit, GError **error)
{
    StoreAudit bodies = {SPACE_BODY, audit->repair, see_body, report, &(Auditor){.audit = audit}};
    return store_audit(records->store, records->snapshot, &bodies, error);
}
