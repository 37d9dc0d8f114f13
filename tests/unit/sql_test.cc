#include "tests/harness/dice.h"

extern "C" {
#include "tools/sql/bounds.h"
#include "tools/sql/engine.h"
#include "tools/sql/predicate.h"
#include "tools/sql/spreadsheet.h"
}

namespace
{
Slice sql_slice(std::string_view text)
{
    return slice_of(text.data(), text.size());
}

std::string awkward_text(Dice &dice, const std::vector<std::string> &parts)
{
    std::string text;
    for (size_t count = dice.below(5); count > 0; count--)
        text += dice.pick(parts);
    return text;
}

bool admits(BoundKind kind, const char *text, const char *key)
{
    int order = key_compare(key, text);
    const bool answers[] = {order == 0,
                            order >= 0,
                            order > 0,
                            order <= 0,
                            order < 0,
                            sqlite3_strglob(text, key) == 0,
                            sqlite3_strlike(text, key, 0) == 0};
    return answers[kind];
}

TEST(SqlBounds, KeepEveryKeyThatAConditionAdmitsAndNoOtherForAComparison)
{
    uint64_t seed = setting("SEED", 1);
    Dice dice(seed);
    const std::vector<std::string> letters = {"/", "/", "a", "A", ".", "0", "-", "\x01", "é", "\x7f"};
    std::vector<std::string> keys;
    while (keys.size() < 300)
        if (std::string key = awkward_text(dice, letters); !key.empty() && key_validate(key.c_str(), nullptr))
            keys.push_back(key);
    for (int round = 0; round < 1500; round++) {
        auto kind = static_cast<BoundKind>(dice.below(BOUND_LIKE + 1));
        std::string text =
            awkward_text(dice, letters) + dice.pick<std::string>({"", "", "*", "%", "_a", "?"});
        g_auto(Bounds) bounds = {};
        bounds_narrow(&bounds, kind, text.c_str());
        KeyRange range = bounds_range(&bounds);
        for (const std::string &key : keys) {
            bool is_read =
                key_compare(key.c_str(), range.start) >= 0 && key_is_before(key.c_str(), range.stop);
            bool is_admitted = admits(kind, text.c_str(), key.c_str());
            if (is_read != is_admitted && (is_admitted || kind < BOUND_GLOB))
                FAIL() << "seed " << seed << ": kind " << kind << " of " << text << ", key " << key;
        }
    }
}

TEST(SqlBounds, APatternReadsOnlyItsPrefix)
{
    g_auto(Bounds) bounds = {};
    bounds_narrow(&bounds, BOUND_GLOB, "ds1/*.nii");
    EXPECT_STREQ(bounds.start, "ds1/\x01");
    EXPECT_STREQ(bounds.stop, "ds1\x01");
}

TEST(SqlValues, ACellHasTheTypeThatItSpells)
{
    const struct {
        std::string cell;
        SqlType type;
        std::string printed;
    } cases[] = {
        {"", SQL_NULL, ""},
        {" \r\n", SQL_NULL, ""},
        {"n/a\n", SQL_NULL, ""},
        {" 34\r\n", SQL_INTEGER, "34"},
        {"0", SQL_INTEGER, "0"},
        {"-9223372036854775808", SQL_INTEGER, "-9223372036854775808"},
        {"9223372036854775808", SQL_TEXT, "9223372036854775808"},
        {"007", SQL_TEXT, "007"},
        {"+47", SQL_TEXT, "+47"},
        {"-61.7830", SQL_REAL, "-61.783"},
        {"2e3", SQL_REAL, "2000.0"},
        {"1431857103.123456", SQL_REAL, "1431857103.123456"},
        {"1e999", SQL_TEXT, "1e999"},
        {"0x1f", SQL_TEXT, "0x1f"},
        {"-inf", SQL_TEXT, "-inf"},
        {"-", SQL_TEXT, "-"},
        {"2015-05-17", SQL_TEXT, "2015-05-17"},
        {" F \n\n", SQL_TEXT, " F \n"},
        {std::string("1\0\n", 3), SQL_BLOB, "31000a"},
    };
    for (const auto &each : cases) {
        SqlValue value = sql_value_of_cell(sql_slice(each.cell));
        g_autoptr(GString) printed = g_string_new(nullptr);
        sql_value_print(&value, printed);
        EXPECT_EQ(value.type, each.type) << each.cell;
        EXPECT_EQ(printed->str, each.printed);
    }
}

TEST(SqlValues, NoTextBecomesAFormula)
{
    const std::pair<std::string, std::string> cases[] = {
        {"=1+1", "'=1+1"},        {" @a", "' @a"},      {"-1+2", "'-1+2"},
        {"＝A1", "'＝A1"},        {"-4.5", "-4.5"},     {"-", "-"},
        {"\t=1", "\"'\t=1\""},    {"a;=1", "\"a;=1\""}, {"\"a", "\"\"\"a\""},
        {"\xff", "\xef\xbf\xbd"}, {"-inf", "'-inf"},
    };
    for (const auto &[field, expected] : cases) {
        g_autoptr(GString) line = g_string_new(nullptr);
        spreadsheet_put_field(line, sql_slice(field), true);
        EXPECT_EQ(line->str, expected);
    }
}

TEST(SqlPredicate, JudgesARecordByItsNamedFields)
{
    const char *const names[] = {"Status", "group", "a:b", "size", nullptr};
    const Slice values[] = {sql_slice("404"), sql_slice("it's"), sql_slice("007"), {}};
    const std::pair<const char *, bool> cases[] = {
        {"status >= 400 -- a comment", true},
        {"status = '404' AND \"group\" = 'it''s'", true},
        {"a:b = 7 AND length(a:b) = 3", true},
        {"[group] REGEXP '^i.''s$' OR size > 1", true},
        {"size > 1", false},
        {"NOT size > 1", false},
        {"size IS NULL IS TRUE", true},
        {"0", false},
        {"a:b > 6.5 AND 8e0>a:b AND a:b BETWEEN -1 AND '10' AND 1<status AND status<405", true},
        {"[group] > 1 OR 1 <= [group] OR NOT \"group\" < 1 OR `group` NOT BETWEEN 1 AND 2", false},
        {"[group] > 'a' AND [group] > 1 || 'a' AND [group] <> 1 AND 1 < length([group])", true},
        {"CASE WHEN 1 THEN 2 END > 1 AND 1 < CASE WHEN 1 THEN 2 END AND status >> 1 = 202", true},
    };
    for (const auto &[condition, expected] : cases) {
        g_autoptr(Predicate) predicate = predicate_new(condition, nullptr);
        bool holds = !expected;
        ASSERT_TRUE(predicate && predicate_bind(predicate, names, nullptr)) << condition;
        ASSERT_TRUE(predicate_test(predicate, values, &holds, nullptr));
        EXPECT_EQ(holds, expected) << condition;
    }
}

TEST(SqlPredicate, IsOneExpression)
{
    for (const char *condition :
         {"", "a >", "1) OR (1", "1; SELECT 2", "1 GROUP BY a", "a = 'b", "a = ?", "1 /*"}) {
        g_autoptr(GError) error = nullptr;
        g_autoptr(Predicate) predicate = predicate_new(condition, &error);
        EXPECT_EQ(predicate, nullptr) << condition;
        EXPECT_EQ(error_code(error), EINVAL) << condition;
    }
}
} // namespace
