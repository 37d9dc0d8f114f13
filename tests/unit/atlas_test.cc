#include "tests/harness/atlas_test.h"

#include <atomic>

extern "C" {
#include "base/patience.h"
#include "tests/harness/port.h"
}

namespace
{

using ClusterAtlas = AtlasTest;

uint64_t id_at(Atlas *atlas, uint32_t table, const char *key)
{
    g_autoptr(Placement) placement = atlas_region_at(atlas, table, key);
    return placement ? placement->id : 0;
}

std::vector<uint64_t> ids(Atlas *atlas, uint32_t table)
{
    g_autoptr(GPtrArray) regions = atlas_regions(atlas, table);
    std::vector<uint64_t> found;
    for (size_t i = 0; i < regions->len; i++)
        found.push_back(static_cast<Placement *>(regions->pdata[i])->id);
    return found;
}

TEST(ClusterUrl, MalformedOnesAreRefused)
{
    Error error;
    for (const char *url :
         {"", "etcd://", "etcd:///name", "etcd://127.0.0.1:1", "etcd://127.0.0.1:1/", "etcd://127.0.0.1/name",
          "etcd://127.0.0.1:0/name", "etcd://127.0.0.1:65536/name", "etcd://127.0.0.1:1,/name",
          "etcd://127.0.0.1:1/a/b", "etcd://127.0.0.1:1/name\n", "etcd://user@127.0.0.1:1/name",
          "http://127.0.0.1:1/name", "etcd://127.0.0.1:1/\xff"}) {
        EXPECT_FALSE(atlas_open(url, "key", error)) << url;
        EXPECT_EQ(error.code(), EINVAL) << url;
    }
}

TEST(ClusterUrl, AnUnreachableEtcdIsNamed)
{
    Error error;
    std::string address = "127.0.0.1:" + std::to_string(port_reserve());
    WITH_PATIENCE([](void *) { return true; }, nullptr);
    EXPECT_FALSE(atlas_open(("etcd://" + address + "/test").c_str(), "key", error));
    EXPECT_EQ(error.code(), EHOSTUNREACH);
    EXPECT_TRUE(contains(error.message(), "cannot reach etcd at " + address));
}

TEST_F(ClusterAtlas, RefusesASecondCreationAnotherKeyAndAnotherName)
{
    Settings settings = atlas_settings(one);
    EXPECT_EQ(strlen(settings.identity), 36U);
    EXPECT_FALSE(atlas_create(rig_url(rig), &settings, error));
    EXPECT_EQ(error.code(), EEXIST);
    EXPECT_FALSE(atlas_open(rig_url(rig), "other", error));
    EXPECT_EQ(error.code(), EKEYREJECTED);
    EXPECT_FALSE(atlas_open((std::string(rig_url(rig)) + "2").c_str(), "key", error));
    EXPECT_EQ(error.code(), ENOENT);
}

TEST_F(ClusterAtlas, UsesNoProxy)
{
    std::string proxy = "http://127.0.0.1:" + std::to_string(port_reserve());
    sh("http_proxy=" + proxy + " all_proxy=" + proxy + " no_proxy= NO_PROXY= " + build_directory() +
       "/unit-tests --gtest_filter=ClusterAtlas.RefusesASecondCreation* | grep -F '[  PASSED  ] 1 test'");
}

TEST_F(ClusterAtlas, ANewerRecordIsRefusedAndEndsTheLease)
{
    g_autoptr(Session) session = session_open(one, ROLE_NODE, error);
    etcdctl("put /regionfs/test/atlas/tables/7/9 $'\\x02new'");
    EXPECT_FALSE(atlas_open(rig_url(rig), "key", error));
    EXPECT_EQ(error.code(), ENOTSUP);
    EXPECT_FALSE(atlas_catch_up(one, error));
    EXPECT_TRUE(contains(error.message(), "tables/7/9: placement format 2 is too new"));
    EXPECT_TRUE(within_seconds(30, [&] { return session_number(session) == 0; }));
}

TEST_F(ClusterAtlas, NoticesThatEtcdHasLostTheCluster)
{
    etcdctl("del --prefix /regionfs/test/");
    EXPECT_FALSE(atlas_catch_up(one, error));
    EXPECT_TRUE(contains(error.message(), "etcd has lost changes"));
    EXPECT_FALSE(commit(one, [](Edit *edit) { add_region(edit, 2, 2, "", ""); }));
}

TEST_F(ClusterAtlas, FindsRegionsByKeyAndListsThemInOrder)
{
    ASSERT_TRUE(commit(one, [](Edit *edit) {
        add_region(edit, 2, 9, "", "a/\xff");
        add_region(edit, 2, 5, "a/\xff", "a-b");
        add_region(edit, 2, 7, "a-b", "");
        add_region(edit, 20, 3, "", "");
    }));
    ASSERT_TRUE(atlas_catch_up(two, error));
    EXPECT_EQ(id_at(two, 2, ""), 9U);
    EXPECT_EQ(id_at(two, 2, "a/z"), 9U);
    EXPECT_EQ(id_at(two, 2, "a/\xff"), 5U);
    EXPECT_EQ(id_at(two, 2, "z"), 7U);
    EXPECT_EQ(id_at(two, 1, "z"), 0U);
    EXPECT_EQ(id_at(two, 3, ""), 0U);
    EXPECT_EQ(ids(two, 2), (std::vector<uint64_t>{9, 5, 7}));
    EXPECT_EQ(ids(two, ALL_TABLES), (std::vector<uint64_t>{9, 5, 7, 3}));

    g_autoptr(Schema) schema = schema_new(2, "scans");
    uint64_t version = atlas_schemas_version(one);
    ASSERT_TRUE(commit(one, [&](Edit *edit) { edit_put_schema(edit, schema); }));
    EXPECT_GT(atlas_schemas_version(one), version);
    g_autoptr(Schema) stored = atlas_schema(one, 2);
    EXPECT_STREQ(stored->name, "scans");
    version = atlas_schemas_version(one);
    ASSERT_TRUE(commit(one, [](Edit *edit) { edit_remove_table(edit, 2); }));
    EXPECT_GT(atlas_schemas_version(one), version);
    EXPECT_FALSE(atlas_schema(one, 2));
    EXPECT_EQ(ids(one, ALL_TABLES), std::vector<uint64_t>{3});
}

TEST_F(ClusterAtlas, AStaleEditChangesNothingAndShowsWhy)
{
    ASSERT_TRUE(commit(one, [](Edit *edit) { add_region(edit, 2, 2, "", ""); }));
    g_autoptr(Placement) first = atlas_region(one, 2);
    g_autoptr(Placement) changed = placement_copy(first);
    changed->epoch = 8;
    node_list_add(&changed->copies, g_intern_string("a"));
    node_list_add(&changed->wanted, g_intern_string("b"));
    ASSERT_TRUE(commit(two, [&](Edit *edit) { edit_put_region(edit, changed); }));
    EXPECT_FALSE(commit(one, [&](Edit *edit) {
        add_region(edit, 3, 3, "", "");
        edit_remove_region(edit, first);
    }));
    EXPECT_EQ(error.code(), EAGAIN);
    g_autoptr(Placement) now = atlas_region(one, 2);
    EXPECT_EQ(now->epoch, 8U);
    EXPECT_TRUE(node_list_equal(&now->copies, &changed->copies));
    EXPECT_TRUE(node_list_equal(&now->wanted, &changed->wanted));
    EXPECT_EQ(ids(one, ALL_TABLES), std::vector<uint64_t>{2});

    Settings before = atlas_settings(one), after = before;
    after.move_rate = 1000;
    EXPECT_TRUE(commit(one, [&](Edit *edit) { edit_put_settings(edit, &before, &after); }));
    EXPECT_FALSE(commit(two, [&](Edit *edit) { edit_put_settings(edit, &before, &before); }));
    EXPECT_EQ(atlas_settings(two).move_rate, 1000U);
}

TEST_F(ClusterAtlas, NeverShowsHalfOfASplit)
{
    ASSERT_TRUE(commit(one, [](Edit *edit) { add_region(edit, 2, 2, "", ""); }));
    ASSERT_TRUE(atlas_catch_up(two, error)); /* a table that has not arrived would count as a gap */
    std::atomic<unsigned> calls{0}, gaps{0};
    std::function<void()> look = [&] {
        gaps += id_at(two, 2, "z") == 0;
        calls++;
    };
    atlas_listen(
        two, [](void *data) { (*static_cast<std::function<void()> *>(data))(); }, &look);
    for (uint64_t id = 3; id < 50; id++) {
        g_autoptr(Placement) last = atlas_region_at(one, 2, "z");
        g_autoptr(Placement) left = placement_copy(last);
        g_free(std::exchange(left->stop, g_strdup(std::to_string(100 + id).c_str())));
        EXPECT_TRUE(commit(one, [&](Edit *edit) {
            edit_put_region(edit, left);
            add_region(edit, 2, id, left->stop, "");
        }));
    }
    EXPECT_TRUE(within_seconds(30, [&] { return calls > 0 && id_at(two, 2, "z") == 49; }));
    atlas_unlisten(two, &look);
    EXPECT_EQ(gaps, 0U);
}

TEST_F(ClusterAtlas, RevisionsAgreeWhateverElseEtcdHolds)
{
    session_close(session_open(one, ROLE_COMMAND, error));
    etcdctl("put elsewhere 1");
    g_autoptr(Atlas) late = atlas_open(rig_url(rig), "key", error);
    etcdctl("put elsewhere 2");
    EXPECT_TRUE(atlas_await(one, atlas_revision(late), 30000));
    EXPECT_TRUE(atlas_catch_up(one, error));
    EXPECT_EQ(atlas_revision(one), atlas_revision(late));
    EXPECT_FALSE(atlas_await(one, atlas_revision(one) + 1, 50));
}

TEST_F(ClusterAtlas, NumbersAreNeverGivenTwice)
{
    std::vector<uint64_t> taken(80);
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (size_t i = 0; i < 4; i++)
        threads.emplace_back([&, i] {
            for (size_t at = i; at < taken.size(); at += 4)
                EXPECT_TRUE(atlas_take_numbers(i % 2 ? one : two, COUNTER_INODE, 10, &taken[at], nullptr));
        });
    for (std::thread &thread : threads)
        thread.join();
    std::sort(taken.begin(), taken.end());
    for (size_t i = 1; i < taken.size(); i++)
        EXPECT_GE(taken[i], taken[i - 1] + 10);
    uint64_t first = 0;
    EXPECT_TRUE(atlas_take_numbers(one, COUNTER_TABLE, 1, &first, error));
    EXPECT_EQ(first, 2U);
}

TEST_F(ClusterAtlas, TrimsTheHistoryAndLoadsManyPages)
{
    const uint64_t count = 5600;
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (uint64_t i = 0; i < 4; i++)
        threads.emplace_back([&, i] {
            for (uint64_t id = 2 + i; id < 2 + count; id += 4) {
                g_autoptr(Edit) edit = edit_new(one);
                add_region(edit, id, id, "", "");
                ASSERT_TRUE(edit_commit(edit, nullptr));
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    EXPECT_TRUE(contains(etcdctl("get --rev 10 anything 2>&1 || true"), "has been compacted"));
    g_autoptr(Atlas) late = atlas_open(rig_url(rig), "key", error);
    ASSERT_TRUE(late) << error.message();
    EXPECT_EQ(ids(late, ALL_TABLES).size(), count);
}

class EtcdFaults : public AtlasTest
{
  protected:
    EtcdFaults() : AtlasTest(3) {}

    static std::string name(unsigned member) { return "etcd" + std::to_string(member); }

    unsigned leader() const
    {
        for (unsigned member = 1; member < 3; member++)
            if (etcdctl("endpoint status | cut -d, -f5", member) == " true\n")
                return member;
        return 3;
    }

    /* A copy that talks to this member first. */
    Atlas *open_at(unsigned member)
    {
        std::string url = "etcd://" + address(member) + "," + address(member % 3 + 1) + "," +
                          address((member + 1) % 3 + 1) + "/test";
        return atlas_open(url.c_str(), "key", error);
    }

    bool raise_epoch(Atlas *atlas)
    {
        g_autoptr(Placement) before = atlas_region(atlas, 2);
        g_autoptr(Placement) after = placement_copy(before);
        after->epoch++;
        return commit(atlas, [&](Edit *edit) { edit_put_region(edit, after); });
    }

    /* While the member is away, a writer, an idle reader and a lease that all used it must carry on. */
    void survive(unsigned member, const std::function<void(Rig *, const char *)> &fault)
    {
        g_autoptr(Atlas) writer = open_at(member);
        g_autoptr(Atlas) reader = open_at(member);
        g_autoptr(Atlas) holder = open_at(member);
        g_autoptr(Session) session = session_open(holder, ROLE_NODE, error);
        ASSERT_TRUE(commit(writer, [](Edit *edit) { add_region(edit, 2, 2, "", ""); }));
        uint64_t number = session_number(session), epoch = 1;
        fault(rig, name(member).c_str());
        gint64 end = g_get_monotonic_time() + (LEASE_SECONDS + 3) * G_TIME_SPAN_SECOND;
        for (; g_get_monotonic_time() < end; epoch++, g_usleep(200 * G_TIME_SPAN_MILLISECOND))
            ASSERT_TRUE(raise_epoch(writer)) << error.message();
        ASSERT_TRUE(atlas_await(reader, atlas_revision(writer), 30000));
        g_autoptr(Placement) seen = atlas_region(reader, 2);
        EXPECT_EQ(seen->epoch, epoch);
        EXPECT_TRUE(within_seconds(10, [&] { return session_number(session) == number; }));
    }
};

TEST_F(EtcdFaults, AllGoesOnWhenTheLeaderDies)
{
    survive(leader(), rig_kill);
}

TEST_F(EtcdFaults, AllGoesOnWhileTheLeaderIsPaused)
{
    survive(leader(), rig_pause);
}

TEST_F(EtcdFaults, AllGoesOnWhileAFollowerIsPaused)
{
    survive(leader() % 3 + 1, rig_pause);
}

/* The member that is paused is the only one that the writer knows, so it gets to the request in the end. */
TEST_F(EtcdFaults, ASlowCommitIsMadeOnceAndReportedAsMade)
{
    unsigned member = leader() % 3 + 1;
    g_autoptr(Atlas) writer = atlas_open(("etcd://" + address(member) + "/test").c_str(), "key", error);
    ASSERT_TRUE(commit(writer, [](Edit *edit) { add_region(edit, 2, 2, "", ""); }));
    for (int round = 0; round < 3; round++) {
        rig_pause(rig, name(member).c_str());
        std::thread writing([&] { EXPECT_TRUE(raise_epoch(writer)) << error.message(); });
        g_usleep(1200 * G_TIME_SPAN_MILLISECOND);
        rig_resume(rig, name(member).c_str());
        writing.join();
    }
    g_autoptr(Placement) seen = atlas_region(writer, 2);
    EXPECT_EQ(seen->epoch, 4U);
}

TEST_F(EtcdFaults, TheWatchRecoversFromCompaction)
{
    unsigned stays = leader(), away = stays % 3 + 1;
    ASSERT_TRUE(commit(one, [](Edit *edit) { add_region(edit, 2, 2, "", ""); }));
    g_autoptr(Atlas) reader = atlas_open(("etcd://" + address(away) + "/test").c_str(), "key", error);
    rig_kill(rig, name(away).c_str());
    ASSERT_TRUE(commit(one, [](Edit *edit) { edit_remove_table(edit, 2); }));
    ASSERT_TRUE(commit(one, [](Edit *edit) { add_region(edit, 3, 3, "", ""); }));
    etcdctl("compact " + std::to_string(atlas_revision(one)), stays);
    rig_restart(rig, name(away).c_str());
    ASSERT_TRUE(atlas_await(reader, atlas_revision(one), 60000));
    EXPECT_EQ(ids(reader, ALL_TABLES), std::vector<uint64_t>{3});
    ASSERT_TRUE(commit(one, [](Edit *edit) { add_region(edit, 4, 4, "", ""); }));
    ASSERT_TRUE(atlas_catch_up(reader, error)) << error.message();
    EXPECT_EQ(id_at(reader, 4, ""), 4U);
}

} // namespace
