/* What docs/protocol.md says of single requests, sent to real nodes without a client in between. */
#include "tests/harness/cluster_test.h"

#include <functional>
#include <memory>

extern "C" {
#include "cluster/atlas.h"
#include "cluster/transport.h"
#include "cluster/wire.h"
}

using Reply = std::shared_ptr<Wire__Reply>;

class Protocol : public ClusterTest
{
  protected:
    void begin(unsigned copies)
    {
        start("--copies " + std::to_string(copies), std::vector<double>(copies, 1));
        sh("timeout 60 sh -c 'mkdir -p mnt/t/c && echo kept >mnt/t/c/f'");
        key = cipher_load(rig_key_file(rig), error);
        atlas = atlas_open(rig_url(rig), cipher_key_id(key), error);
        ASSERT_NE(atlas, nullptr) << error.message();
        settings = atlas_settings(atlas);
        credentials = {key, settings.identity};
        while (region()->copies.count < copies)
            atlas_await(atlas, atlas_revision(atlas) + 1, 100);
    }

    ~Protocol() override
    {
        draft_clear(&draft);
        g_clear_pointer(&atlas, atlas_close);
        cipher_free(key);
    }

    std::shared_ptr<Placement> region() const { return {atlas_region_at(atlas, TABLE, ""), placement_unref}; }
    const char *primary() const { return region()->copies.names[0]; }

    Wire__Request request(Wire__Kind kind, uint64_t holder = 0)
    {
        auto placement = region();
        Wire__Request made;
        wire__request__init(&made);
        made.kind = kind;
        made.revision = placement->revision;
        made.table = TABLE;
        made.region = placement->id;
        made.shape = placement->shape;
        made.epoch = placement->epoch;
        made.holder = holder;
        made.address = wire_address(&draft, &NOTE);
        return made;
    }

    /* A batch that puts the next frame's bulk, of one byte, at NOTE. */
    Wire__Request put(Wire__Kind kind)
    {
        Wire__Request made = request(kind);
        g_auto(Batch) batch = wire_batch_new(true);
        Mutation mutation = {MUTATE_PUT, NOTE, slice_of("?", 1)};
        g_array_append_val(batch.mutations, mutation);
        wire_put_batch(&draft, &batch, &made);
        return made;
    }

    /* Returns the last frame of the reply, and leaves its bulk in `received`. */
    Reply send(const char *node, const std::string &head, const std::string &bulk = "")
    {
        g_autoptr(Member) member = atlas_member(atlas, node);
        g_autoptr(Link) link = link_connect(&credentials, member->address, node, nullptr, error);
        Slice part = slice_of(bulk.data(), bulk.size());
        bool is_open = link && link_send(link, slice_of(head.data(), head.size()), &part, 1, nullptr, error);
        for (;;) {
            g_auto(Frame) frame = {};
            if (!is_open || !link_receive(link, &frame, nullptr, error))
                throw std::runtime_error(error.message());
            Slice bytes = slice_of_bytes(frame.head), data = slice_of_bytes(frame.bulk);
            Reply reply(wire__reply__unpack(nullptr, bytes.size, bytes.data),
                        [](Wire__Reply *each) { wire__reply__free_unpacked(each, nullptr); });
            received.assign(data.data, data.data + data.size);
            if (!reply->more)
                return reply;
        }
    }

    Reply send(const char *node, const Wire__Request &message, const std::string &bulk = "")
    {
        std::string head(wire__request__get_packed_size(&message), '\0');
        wire__request__pack(&message, reinterpret_cast<uint8_t *>(head.data()));
        return send(node, head, bulk);
    }

    /* As a client does: it asks again while the region is held or changes hands. */
    int ask_primary(Wire__Kind kind, uint64_t holder = 0, bool unfinished = false)
    {
        for (;; g_usleep(50 * G_TIME_SPAN_MILLISECOND)) {
            Wire__Request made = request(kind, holder);
            made.unfinished = unfinished;
            int code = rig_pid(rig, primary()) ? send(primary(), made)->error : EREMOTE;
            if (code != EBUSY && code != EREMOTE)
                return code;
        }
    }

    static constexpr uint32_t TABLE = 2;
    static constexpr Address NOTE = {SPACE_NOTE, 9, "note", 1};
    Cipher *key = nullptr;
    Atlas *atlas = nullptr;
    Settings settings = {};
    Credentials credentials = {};
    Draft draft = {};
    std::string received;
};

TEST_F(Protocol, MalformedRequestsAreRefusedAndHarmNothing)
{
    begin(1);
    EXPECT_EQ(send("a", std::string("\xff\xff\xff"))->error, EPROTO);
    EXPECT_EQ(send("a", request(static_cast<Wire__Kind>(999)))->error, EPROTO);
    for (auto kind :
         {WIRE__KIND__GET, WIRE__KIND__SCAN, WIRE__KIND__READ, WIRE__KIND__MAP, WIRE__KIND__CONFIRM,
          WIRE__KIND__CUT, WIRE__KIND__HEAL, WIRE__KIND__WALK, WIRE__KIND__DIGEST, WIRE__KIND__FETCH}) {
        Wire__Request nowhere = request(kind);
        nowhere.address = nullptr;
        EXPECT_EQ(send("a", nowhere)->error, EPROTO) << kind;
    }
    Wire__Request huge = request(WIRE__KIND__READ);
    huge.end = UINT64_C(1) << 40;
    EXPECT_EQ(send("a", huge)->error, EPROTO);

    const std::function<void(Wire__Mutation *)> flaws[] = {
        [](Wire__Mutation *m) { m->size = 2; },
        [](Wire__Mutation *m) { m->kind = 77; },
        [](Wire__Mutation *m) { m->codec = 77; },
        [](Wire__Mutation *m) { m->address = nullptr; },
        [](Wire__Mutation *m) { m->address->space = 'k'; }, /* the node's own records */
        [](Wire__Mutation *m) { m->address->space = SPACE_BODY; },
        [](Wire__Mutation *m) { m->kind = MUTATE_WRITE; },
        [](Wire__Mutation *m) { m->offset = INT64_MAX; },
        [](Wire__Mutation *m) { m->kind = MUTATE_CLONE, m->address->space = SPACE_BODY; },
    };
    for (const auto &flaw : flaws) {
        Wire__Request flawed = put(WIRE__KIND__APPLY);
        flaw(flawed.mutations[0]);
        EXPECT_EQ(send("a", flawed, "x")->error, EPROTO) << &flaw - flaws;
    }
    EXPECT_FALSE(send("a", request(WIRE__KIND__GET))->is_found);
    EXPECT_EQ(sh("timeout 60 regionfs scrub mnt >/dev/null; timeout 60 cat mnt/t/c/f"), "kept\n");
}

TEST_F(Protocol, ABatchThatIsSentAgainIsNotAppliedAgainEvenAfterAFailover)
{
    begin(2);
    auto apply = [&](uint64_t lane, const char *value) {
        Wire__Request batch = put(WIRE__KIND__APPLY);
        batch.lane = lane;
        batch.serial = 1;
        EXPECT_EQ(send(primary(), batch, value)->error, 0);
    };
    apply(7, "1");
    apply(8, "2");
    rig_kill(rig, primary());
    ASSERT_EQ(ask_primary(WIRE__KIND__GET), 0);
    apply(7, "1");
    ASSERT_EQ(ask_primary(WIRE__KIND__GET), 0);
    EXPECT_EQ(received, "2");
}

TEST_F(Protocol, AHoldThatIsNotRenewedEndsAndItsPledgeStays)
{
    begin(2);
    ASSERT_EQ(rig_stop(rig, "mnt"), 0); /* it would finish the change in the background */
    ASSERT_EQ(ask_primary(WIRE__KIND__HOLD, 5), 0);
    Wire__Request pledge = request(WIRE__KIND__APPLY, 5);
    pledge.is_pledge = true;
    ASSERT_EQ(send(primary(), pledge)->error, 0);
    EXPECT_EQ(ask_primary(WIRE__KIND__GET), EINPROGRESS);
    EXPECT_EQ(ask_primary(WIRE__KIND__GET, 5), ENOLCK);

    EXPECT_EQ(rig_stop(rig, primary()), 0);
    EXPECT_EQ(ask_primary(WIRE__KIND__HOLD, 6), EINPROGRESS);
    EXPECT_EQ(ask_primary(WIRE__KIND__RELEASE, 6), 0);
    EXPECT_EQ(ask_primary(WIRE__KIND__GET), EINPROGRESS) << "only a holder may clear the pledge";
    mount("mnt");
    EXPECT_EQ(sh("timeout 60 sh -c 'echo more >>mnt/t/c/f; cat mnt/t/c/f'"), "kept\nmore\n");
    EXPECT_EQ(ask_primary(WIRE__KIND__GET), 0);
}

TEST_F(Protocol, ABatchThatLeavesNoTraceIsRefusedOnceItsTableIsWatched)
{
    begin(1);
    Wire__Request untraced = put(WIRE__KIND__APPLY);
    untraced.expects_no_feed = true;
    EXPECT_EQ(send("a", untraced, "1")->error, 0);
    sh("timeout 60 regionfs watch mnt/t --once");
    EXPECT_EQ(send("a", untraced, "2")->error, ERESTART);
    ASSERT_EQ(ask_primary(WIRE__KIND__GET), 0);
    EXPECT_EQ(received, "1");
}

TEST_F(Protocol, ADeposedPrimaryIsShutOut)
{
    begin(3);
    const char *deposed = primary();
    Wire__Request read = request(WIRE__KIND__GET), write = put(WIRE__KIND__FOLLOW);
    rig_pause(rig, deposed);
    sh("timeout 60 sh -c 'echo new >mnt/t/c/f'");
    ASSERT_TRUE(atlas_catch_up(atlas, error));
    const char *backup = region()->copies.names[1];
    Reply poll = send(backup, request(WIRE__KIND__POLL));
    ASSERT_EQ(poll->error, 0);
    write.before = poll->state;
    EXPECT_EQ(send(backup, write, "x")->error, EREMOTE);

    rig_resume(rig, deposed);
    EXPECT_EQ(send(deposed, read)->error, EREMOTE);
}

TEST_F(Protocol, ScrubFindsACopyThatDiffersAndRepairMakesItAgain)
{
    begin(3);
    EXPECT_EQ(rig_stop(rig, "mnt"), 0);
    const std::string odd = region()->copies.names[2];
    Reply poll = send(odd.c_str(), request(WIRE__KIND__POLL));
    Wire__State other = *poll->state;
    other.stamp++;
    Wire__Request there = put(WIRE__KIND__FOLLOW), back = request(WIRE__KIND__FOLLOW);
    there.before = back.after = poll->state;
    there.after = back.before = &other;
    ASSERT_EQ(send(odd.c_str(), there, "x")->error, 0);
    ASSERT_EQ(send(odd.c_str(), back)->error, 0);

    Result found = run("timeout 60 regionfs check $(<url) --key-file key");
    EXPECT_EQ(found.status, 1);
    EXPECT_TRUE(contains(found.out, "(node " + odd + "): its copy of region"));
    run("timeout 60 regionfs check $(<url) --key-file key --repair");
    EXPECT_TRUE(eventually("regionfs health $(<url) --key-file key"));
    sh("timeout 60 regionfs check $(<url) --key-file key");
}
