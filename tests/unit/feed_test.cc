#include "tests/harness/dice.h"
#include "tests/harness/tables_test.h"

#include <sys/stat.h>

#include <map>

extern "C" {
#include "table/define.h"
#include "table/ingest.h"
#include "table/rename.h"
#include "table/trace.h"
#include "tests/harness/cutoff.h"
}

namespace
{
/* One watched table with the smallest regions, so that it splits and merges all the time. */
class Feed : public TablesTest
{
  protected:
    using Sizes = std::map<std::string, uint64_t>;
    static constexpr uint32_t TABLE = FIRST_USER_TABLE;
    static constexpr NewRow DIRECTORY = {.mode = S_IFDIR | 0755}, FILE_ROW = {.mode = S_IFREG | 0644};

    void SetUp() override
    {
        open();
        SplitRule rule = {SPLIT_HIERARCHICAL, 4096, 0};
        ASSERT_TRUE(table_create(tables, "study", &rule, &DIRECTORY, error)) << error.message();
        ASSERT_TRUE(column_create(tables, TABLE, "image", &DIRECTORY, error)) << error.message();
    }

    static RowPath path(const std::string &key) { return {TABLE, 1, key.c_str()}; }

    bool put(const std::string &key, size_t size)
    {
        const std::string directory = take(key_parent(key.c_str())), content(size, 'x');
        RowPath parent = path(directory), row = path(key);
        return row_make_directories(tables, &parent, &DIRECTORY, nullptr) &&
               row_put(tables, &row, &FILE_ROW, slice_of(content.data(), size), nullptr, nullptr);
    }

    bool collect(GError **failure)
    {
        bool has_more;
        return feed_collect(tables, TABLE, G_TIME_SPAN_HOUR, &span, &has_more, failure);
    }

    /* An event that is lost leaves `replayed` wrong, and one that is repeated deletes a row twice. */
    void replay()
    {
        ASSERT_TRUE(collect(error)) << error.message();
        auto apply = [](const Event *event, void *data, GError **) {
            Sizes &sizes = *static_cast<Sizes *>(data);
            if (event->kind == EVENT_PUT)
                sizes[event->key] = event->size;
            else
                EXPECT_EQ(sizes.erase(event->key), 1U) << event->key;
            return true;
        };
        while (position < span.next)
            ASSERT_TRUE(feed_read(tables, TABLE, &position, apply, &replayed, error)) << error.message();
    }

    Sizes stored()
    {
        RowPath start = {TABLE, 1, ""};
        g_autoptr(GPtrArray) rows = row_scan(tables, &start, "", SIZE_MAX, error);
        Sizes sizes;
        for (size_t i = 0; i < rows->len; i++)
            if (const Row *row = static_cast<Row *>(rows->pdata[i]); !S_ISDIR(row->entry->mode))
                sizes[row->key] = row->entry->size;
        return sizes;
    }

    size_t count_notes(uint32_t column)
    {
        Scan scan = {{SPACE_NOTE, column, "", 0}, "", 0, SIZE_MAX};
        g_autoptr(GPtrArray) found = tables_scan(tables, TABLE, &scan, error);
        return found->len;
    }

    void change_something(Dice &dice)
    {
        auto choose = [&] {
            std::string key = std::to_string(dice.below(6));
            return dice.percent(85) ? key + "/" + std::to_string(dice.below(9)) : key;
        };
        const std::string key = choose(), other = choose();
        RowName from = {path(key)}, to = {path(other)};
        uint64_t action = dice.below(10);
        if (action < 4)
            put(key, dice.below(2000));
        else if (action < 6)
            row_unlink(tables, &from.path, false, nullptr);
        else if (action < 9)
            row_rename(tables, &from, &to, action == 8 ? RENAME_EXCHANGE : 0, false, nullptr);
        else
            collect(nullptr);
    }

    FeedSpan span = {};
    uint64_t position = 0;
    Sizes replayed;
};

TEST_F(Feed, ItsEventsLeadToTheTableThroughRenamesSplitsMergesAndCrashes)
{
    unsigned seed = test_seed(1);
    SCOPED_TRACE("SEED=" + std::to_string(seed));
    Dice dice(seed);
    ASSERT_TRUE(table_set_feed(tables, TABLE, FEED_SECONDS_DEFAULT, error));
    for (uint64_t round = 0; round < setting("ROUNDS", 25); round++) {
        cut_off_after(tables, dice.below(120));
        for (int step = 0; step < 60; step++)
            change_something(dice);
        reopen();
        region_map_unref(tables_regions(tables, TABLE, error)); /* makes the splits and merges that are due */
        ASSERT_NO_FATAL_FAILURE(replay());
        ASSERT_EQ(replayed, stored()) << "round " << round;
    }
    EXPECT_GT(position, 200U);
    EXPECT_EQ(count_notes(NOTE_TRACE), 0U);
}

TEST_F(Feed, AChangeThatWasPlannedBeforeItBeganIsPlannedAgain)
{
    struct Planning {
        Tables *tables;
        int count;
    } planning = {tables, 0};
    auto plan = [](Change *change, void *data, GError **failure) {
        auto &[store, count] = *static_cast<Planning *>(data);
        const Address note = {SPACE_NOTE, 9, "", 0};
        const Entry file = {.mode = S_IFREG, .size = 3};
        const RowPath row = {TABLE, 1, "late"};
        g_autoptr(GBytes) unused = nullptr;
        trace_put(change, &row, &file);
        change_delete(change, &note);
        return change_get(change, &note, &unused, failure) &&
               (count++ > 0 || table_set_feed(store, TABLE, FEED_SECONDS_DEFAULT, failure));
    };
    ASSERT_TRUE(change_run(tables, TABLE, plan, &planning, error)) << error.message();
    replay();
    EXPECT_EQ(replayed, (Sizes{{"late", 3}}));
}

TEST_F(Feed, ACellThatIsLoadedAgainEndsAsAPutThoughAPageEndsBeforeItsDeletion)
{
    const SplitRule one_region = {SPLIT_HIERARCHICAL, 1 << 30, 0};
    ASSERT_TRUE(table_set_split_rule(tables, TABLE, &one_region, error));
    ASSERT_TRUE(table_set_feed(tables, TABLE, FEED_SECONDS_DEFAULT, error));
    std::vector<std::string> names(4400); /* more than a page holds */
    std::vector<const char *> keys(names.size());
    std::vector<LoadedCell> cells(names.size());
    for (size_t i = 0; i < names.size(); i++) {
        keys[i] = (names[i] = std::to_string(10000 + i)).c_str();
        cells[i] = {i, slice_of("x", 1)};
    }
    const Caller root = {};
    const LoadedColumn column = {1, cells.data(), cells.size()};
    const Ingestion all = {TABLE, &root, 022, keys.data(), keys.size(), &column, 1};
    ASSERT_TRUE(rows_ingest(tables, &all, error)) << error.message();
    replay();
    for (const std::string &name : names) {
        RowPath row = path(name);
        ASSERT_TRUE(row_unlink(tables, &row, false, error)) << error.message();
    }
    ASSERT_TRUE(rows_ingest(tables, &all, error)) << error.message();
    replay();
    EXPECT_EQ(replayed.size(), names.size());
}

TEST_F(Feed, WhatNoCursorCanReachIsDeleted)
{
    ASSERT_TRUE(table_set_feed(tables, TABLE, FEED_SECONDS_DEFAULT, error));
    ASSERT_TRUE(collect(error) && put("a", 1) && collect(error) && feed_expire(tables, TABLE, error));
    EXPECT_EQ(count_notes(NOTE_FEED), 1U);
    const uint64_t identity = span.identity;

    ASSERT_TRUE(column_rename(tables, TABLE, 1, "renamed", false, error));
    ASSERT_TRUE(put("b", 1) && collect(error) && feed_expire(tables, TABLE, error));
    EXPECT_NE(span.identity, identity);
    EXPECT_EQ(count_notes(NOTE_FEED), 1U);
    Error gap;
    EXPECT_FALSE(feed_read(tables, TABLE, &position, nullptr, nullptr, gap));
    EXPECT_EQ(gap.code(), ERANGE);

    ASSERT_TRUE(put("c", 1) && feed_stop(tables, TABLE, error) && put("d", 1));
    EXPECT_EQ(count_notes(NOTE_FEED) + count_notes(NOTE_TRACE), 0U);
}
} // namespace
