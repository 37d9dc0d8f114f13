/* Seeded comparisons with a model: the external sort, and cells in sheets among ordinary files. */
#include "tests/harness/dice.h"
#include "tests/harness/tables_test.h"

#include <algorithm>
#include <map>
#include <set>

extern "C" {
#include "base/sorter.h"
#include "region/lower.h"
#include "region/sheet.h"
#include "store/store.h"
#include "table/check.h"
#include "table/content.h"
#include "table/define.h"
#include "table/ingest.h"
#include "table/rename.h"
}

namespace
{
std::string string_of(Slice bytes)
{
    return {reinterpret_cast<const char *>(bytes.data), bytes.size};
}

TEST(Sorter, AgreesWithAStableSortInAnyMemory)
{
    using Pairs = std::vector<std::pair<std::string, std::string>>;
    for (size_t memory : {size_t{64}, size_t{20000}, size_t{8} << 20}) {
        Dice dice(memory);
        Error error;
        g_autoptr(Sorter) sorter = sorter_new(memory);
        Pairs expected, sorted;
        for (size_t i = 0; i < std::min<size_t>(4 * memory, 4000); i++) {
            std::string key = random_bytes(dice.below(3), dice.below(300));
            std::string value = std::to_string(i) + std::string(dice.percent(1) ? 9000 : 0, 'x');
            ASSERT_TRUE(sorter_add(sorter, slice_of(key.data(), key.size()),
                                   slice_of(value.data(), value.size()), error));
            expected.emplace_back(key, value);
        }
        std::stable_sort(expected.begin(), expected.end(),
                         [](const auto &a, const auto &b) { return a.first < b.first; });
        for (Slice key, value; sorter_next(sorter, &key, &value, error) && key.data;)
            sorted.emplace_back(string_of(key), string_of(value));
        EXPECT_EQ(error.message(), "");
        EXPECT_TRUE(sorted == expected) << memory;
    }
}

class Sheets : public TablesTest
{
  protected:
    struct ByKey {
        bool operator()(const std::string &a, const std::string &b) const
        {
            return key_compare(a.c_str(), b.c_str()) < 0;
        }
    };
    using Cells = std::map<std::string, std::string, ByKey>;
    static constexpr uint32_t TABLE = FIRST_USER_TABLE, COLUMN = 1;

    void create(uint64_t region_bytes)
    {
        const NewRow directory = {.mode = 0755};
        const SplitRule rule = {SPLIT_HIERARCHICAL, region_bytes, 0};
        ASSERT_TRUE(table_create(tables, "t", &rule, &directory, error) &&
                    column_create(tables, TABLE, "f:q", &directory, error));
    }

    void ingest(const Cells &cells)
    {
        std::vector<const char *> keys;
        std::vector<LoadedCell> loaded;
        for (const auto &[key, value] : cells) {
            loaded.push_back({keys.size(), slice_of(value.data(), value.size())});
            keys.push_back(key.c_str());
            model[key] = value;
        }
        const Caller root = {};
        const LoadedColumn column = {COLUMN, loaded.data(), loaded.size()};
        auto refused = [](void *, size_t, const char *cause) { ADD_FAILURE() << cause; };
        const Ingestion ingestion = {TABLE, &root, 022, keys.data(), keys.size(), &column, 1, refused};
        ASSERT_TRUE(rows_ingest(tables, &ingestion, error)) << error.message();
    }

    std::string content_of(const Entry *entry)
    {
        g_autoptr(GBytes) content = row_read_all(tables, TABLE, entry, error);
        return string_of(slice_of_bytes(content));
    }

    void expect_model(size_t page)
    {
        std::vector<std::pair<std::string, std::string>> stored;
        for (std::string from;;) {
            const RowPath path = {TABLE, COLUMN, from.c_str()};
            g_autoptr(GPtrArray) rows = row_scan(tables, &path, "", page, error);
            ASSERT_TRUE(rows && rows->len <= page) << error.message();
            for (size_t i = 0; i < rows->len; i++)
                if (const Row *row = static_cast<Row *>(rows->pdata[i]); S_ISREG(row->entry->mode))
                    stored.emplace_back(row->key, content_of(row->entry));
            if (rows->len < page)
                break;
            from = take(key_after(static_cast<Row *>(rows->pdata[page - 1])->key));
        }
        auto expected = model.begin();
        for (const auto &[key, content] : stored) {
            ASSERT_EQ(key, expected == model.end() ? "" : expected->first);
            ASSERT_EQ(content, expected++->second) << key;
        }
        ASSERT_EQ(stored.size(), model.size());
    }

    std::string findings(CheckTotals *totals)
    {
        std::string found;
        const CheckListener listener = {
            [](void *text, const char *, const char *cause) { *static_cast<std::string *>(text) += cause; },
            nullptr, &found};
        EXPECT_TRUE(tables_check(tables, &listener, totals, error)) << error.message();
        return found;
    }

    static std::string any_key(Dice &dice, uint64_t first, uint64_t spread)
    {
        uint64_t number = first + dice.below(spread);
        return std::vector<std::string>{"", "a/", "a-/", "a/b/"}[number / 3000 % 4] + std::to_string(number);
    }

    void change_one(Dice &dice)
    {
        auto cell = std::next(model.begin(), static_cast<ptrdiff_t>(dice.below(model.size())));
        const std::string key = cell->first, other = key + "x";
        const RowRef ref = {{TABLE, COLUMN, key.c_str()}};
        g_autoptr(Entry) entry = row_get(tables, &ref, error);
        ASSERT_TRUE(entry && content_of(entry) == cell->second) << key << error.message();
        if (dice.percent(25)) {
            ASSERT_TRUE(row_append(tables, &ref, slice_of("+", 1), error)) << error.message();
            cell->second += "+";
        } else if (dice.percent(25)) {
            cell->second.resize(dice.below(8));
            ASSERT_TRUE(row_truncate(tables, &ref, cell->second.size(), error)) << error.message();
        } else if (dice.percent(50)) {
            const RowName from = {ref.path}, to = {{TABLE, COLUMN, other.c_str()}};
            ASSERT_TRUE(row_rename(tables, &from, &to, 0, false, error)) << error.message();
            model[other] = cell->second;
            model.erase(key);
        } else {
            ASSERT_TRUE(row_unlink(tables, &ref.path, false, error)) << error.message();
            model.erase(key);
        }
    }

    static Cells numbered(int first, int end)
    {
        Cells cells;
        for (int number = first; number < end; number++)
            cells[std::to_string(number)] = "value";
        return cells;
    }

    /* Closes the tables meanwhile. */
    template <typename Action> void with_store(Action action)
    {
        close();
        const StoreOptions options = {};
        Store *store = store_open(at("store").c_str(), &options, error);
        ASSERT_TRUE(store) << error.message();
        action(store);
        ASSERT_TRUE(store_close(store, error));
        open();
    }

    void put_record(Store *store, uint32_t table, const char *last, Slice record)
    {
        g_autoptr(StoreBatch) batch = store_batch_new(store, false);
        const Address address = {SPACE_SHEET, COLUMN, last, 0};
        g_autoptr(GByteArray) key = address_encode(table, &address);
        store_put(batch, slice_of_array(key), record);
        ASSERT_TRUE(store_commit(batch, error));
    }

    void put_sheet(Store *store, uint32_t table, const Cells &cells)
    {
        g_auto(SheetWriter) writer = {};
        for (const auto &[key, value] : cells) {
            const SheetCell cell = {key.c_str(), key.size(), slice_of(value.data(), value.size()), {}};
            sheet_add(&writer, &cell);
        }
        g_autoptr(GBytes) record = sheet_finish(&writer);
        put_record(store, table, writer.last->str, slice_of_bytes(record));
    }

    Cells model;
};

TEST_F(Sheets, BehaveAsFilesThroughLoadsChangesAndSplits)
{
    uint64_t seed = setting("SEED", 1);
    SCOPED_TRACE(seed);
    Dice dice(seed);
    create(seed % 2 ? 8 << 20 : 200 << 10);
    for (uint64_t round = 0; round < setting("ROUNDS", 12); round++) {
        Cells cells;
        uint64_t first = dice.below(9000), spread = 1 + dice.size(13);
        for (size_t count = 1 + dice.below(1500); count > 0; count--)
            cells[any_key(dice, first, spread)] =
                dice.bytes(dice.below(500) ? dice.below(30) : dice.below(9000));
        ASSERT_NO_FATAL_FAILURE(ingest(cells));
        for (size_t count = dice.below(10); count > 0 && !model.empty(); count--)
            ASSERT_NO_FATAL_FAILURE(change_one(dice));
        const std::string cut = any_key(dice, first, spread);
        const char *const cuts[] = {cut.c_str(), nullptr};
        ASSERT_TRUE(dice.percent(60) || table_pre_split(tables, TABLE, cuts, error)) << error.message();
        ASSERT_NO_FATAL_FAILURE(expect_model(50 + dice.below(2000)));
    }
    reopen();
    expect_model(1000);
    CheckTotals totals;
    EXPECT_EQ(findings(&totals), "");
    EXPECT_GT(totals.entries, model.size());
}

TEST_F(Sheets, ALoadOnBothSidesOfOneLosesNothing)
{
    create(256 << 20);
    ingest({{"b", "first"}});
    ingest({{"a", "second"}, {"c", "second"}});
    expect_model(10);
}

/* Many tiny sheets, which is how every way to lie before, across and after one comes about. */
TEST_F(Sheets, SparseLoadsAmongSmallOnesAgreeWithTheModel)
{
    uint64_t seed = setting("SEED", 1);
    SCOPED_TRACE(seed);
    Dice dice(seed);
    create(256 << 20);
    for (uint64_t round = 0; round < 20 * setting("ROUNDS", 12); round++) {
        Cells cells;
        uint64_t first = 2900 + dice.below(200), spread = 1 + dice.size(7);
        for (size_t count = 1 + dice.below(4); count > 0; count--)
            cells[any_key(dice, first, spread)] = dice.bytes(dice.below(9));
        ASSERT_NO_FATAL_FAILURE(ingest(cells));
        for (size_t count = dice.below(4); count > 0 && !model.empty(); count--)
            ASSERT_NO_FATAL_FAILURE(change_one(dice));
        ASSERT_NO_FATAL_FAILURE(expect_model(30 + dice.below(100)));
    }
    CheckTotals totals;
    EXPECT_EQ(findings(&totals), "");
}

TEST_F(Sheets, ARegionOfLargeOnesIsCutInHalves)
{
    create(256 << 20);
    ingest(numbered(1000, 2024));
    const SplitRule rule = {SPLIT_MIDPOINT, 100 << 10, 0};
    ASSERT_TRUE(table_set_split_rule(tables, TABLE, &rule, error)) << error.message();
    g_autoptr(RegionMap) map = tables_regions(tables, TABLE, error);
    ASSERT_EQ(map->count, 4U);
    for (size_t i = 0; i < map->count; i++)
        EXPECT_NEAR(map->regions[i].size.rows, 256, 2);
    expect_model(2000);
    CheckTotals totals;
    EXPECT_EQ(findings(&totals), "");
}

/* A cluster's copies cut for themselves, and one that was down may do so in another order. */
TEST_F(Sheets, CutsGiveTheSameRecordsInAnyOrder)
{
    std::map<std::string, std::string> stored[2];
    with_store([&](Store *store) {
        for (uint32_t copy : {0, 1}) {
            const Records records = {store, nullptr, TABLE + copy};
            put_sheet(store, records.table, numbered(1000, 2000));
            RegionSize moved;
            for (const char *key : {copy ? "1100" : "1600", copy ? "1600" : "1100"})
                ASSERT_TRUE(records_cut_sheets(&records, key, &moved, error)) << error.message();
            const Scan scan = {{SPACE_SHEET, COLUMN, "", 0}, "", 0, 10};
            g_autoptr(GPtrArray) found =
                g_ptr_array_new_with_free_func(reinterpret_cast<GDestroyNotify>(found_free));
            ASSERT_TRUE(records_scan(&records, &scan, found, error));
            for (size_t i = 0; i < found->len; i++) {
                const Found *sheet = static_cast<Found *>(found->pdata[i]);
                stored[copy][sheet->key] = string_of(slice_of_bytes(sheet->value));
            }
        }
    });
    EXPECT_EQ(stored[0].size(), 3U);
    EXPECT_TRUE(stored[0] == stored[1]);
}

TEST_F(Sheets, CheckFindsThoseThatOverlapOrRepeatARow)
{
    create(256 << 20);
    ingest({{"b", "1"}, {"x", std::string(CELL_BYTES_MAX + 1, 'x')}});
    with_store([&](Store *store) {
        put_sheet(store, TABLE, {{"a", "2"}, {"c", "2"}});
        put_sheet(store, TABLE, {{"w", "2"}, {"x", "2"}});
    });
    CheckTotals totals;
    const std::string found = findings(&totals);
    EXPECT_TRUE(contains(found, "between t/f:q/b and t/f:q/c cannot be read: two sheets overlap"));
    EXPECT_TRUE(contains(found, "both in a sheet and outside it"));
}

TEST_F(Sheets, ADamagedOneIsAGapAndTheOthersStillRead)
{
    create(256 << 20);
    ingest(numbered(1000, 2500));
    CheckTotals whole, damaged;
    ASSERT_EQ(findings(&whole), "");
    with_store([&](Store *store) { put_record(store, TABLE, "2023", slice_of("\1\1", 2)); });
    EXPECT_TRUE(contains(findings(&damaged), "the rows between t/f:q/1511 and t/f:q/2024 cannot be read"));
    EXPECT_EQ(whole.entries - damaged.entries, 512U);
    for (const auto &[name, code] : {std::pair{"1511", 0}, {"1512", EIO}, {"2024", 0}}) {
        const RowRef ref = {{TABLE, COLUMN, name}};
        entry_free(row_get(tables, &ref, error));
        EXPECT_EQ(error.code(), code) << name;
    }
}
} // namespace
