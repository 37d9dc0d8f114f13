/* Copies that fall out of step: by a power cut, by missing splits and merges, and by moving under a writer.
 */
#include "tests/harness/cluster_test.h"
#include "tests/harness/fault_switch.h"

class Replication : public ClusterTest
{
  protected:
    /* What a disk has after a power cut that comes later, if nothing is synced until then. */
    void remember_disk(const std::string &name)
    {
        rig_pause(rig, name.c_str());
        sh("cp -a " + name + " " + name + ".then");
        rig_resume(rig, name.c_str());
    }

    void cut_power(const std::string &name)
    {
        rig_kill(rig, name.c_str());
        sh("rm -r " + name + "; mv " + name + ".then " + name);
    }

    void restart(const char *name) { ASSERT_TRUE(rig_restart(rig, name)) << log(name); }

    std::string on_mount(const std::string &script) const
    {
        write_file(at("script"), script);
        return sh("timeout 200 bash -eo pipefail script");
    }

    testing::AssertionResult becomes_healthy() const
    {
        return eventually("regionfs health $(<url) --key-file key", 120);
    }
};

TEST_F(Replication, FsyncFailsIfEveryCopyHasLostAWrite)
{
    start("--copies 1", {1});
    on_mount("mkdir -p mnt/t/c; echo old >mnt/t/c/f; sync mnt/t/c/f");
    remember_disk("a");
    on_mount("echo new >mnt/t/c/g");
    cut_power("a");
    restart("a");
    on_mount("echo later >>mnt/t/c/f");
    EXPECT_TRUE(contains(run("timeout 60 sync mnt/t/c/f").err, "Input/output error"));
    EXPECT_NE(rig_stop(rig, "mnt"), 0);
    EXPECT_TRUE(contains(log("mnt"), "lost power"));
}

TEST_F(Replication, AfterAPowerCutTheFurthestCopyWinsEvenIfItStartsLast)
{
    start("--copies 2", {1, 1});
    on_mount("for t in 1 2 3 4; do mkdir -p mnt/$t/c; done; sync mnt/1/c");
    ASSERT_TRUE(becomes_healthy());
    remember_disk("a");
    on_mount("for t in 1 2 3 4; do echo $t >mnt/$t/c/f; done");
    rig_pause(rig, "b");
    cut_power("a");
    rig_kill(rig, "b");
    restart("a");
    g_usleep(G_USEC_PER_SEC); /* time enough for it to go on alone, if it would */
    restart("b");
    on_mount("sync mnt/1/c");
    mount("other");
    EXPECT_EQ(on_mount("cat other/?/c/f"), "1\n2\n3\n4\n");
    EXPECT_TRUE(becomes_healthy());
    on_mount("regionfs scrub mnt");
}

TEST_F(Replication, ANodeThatMissedSplitsAndMergesCatchesUp)
{
    start("--copies 2", {1, 1});
    on_mount(R"(regionfs table create mnt/t --region-size 16K
                mkdir mnt/t/c plain
                for i in {10..49}; do head -c 4000 /dev/urandom | tee plain/$i >mnt/t/c/$i; done
                regionfs regions mnt/t >before)");
    ASSERT_TRUE(becomes_healthy());
    EXPECT_EQ(rig_stop(rig, "b"), 0);
    on_mount(R"(rm {plain,mnt/t/c}/[12]?
                for i in {0..19}; do head -c 4000 /dev/urandom | tee plain/45-$i >mnt/t/c/45-$i; done
                regionfs regions mnt/t >after
                grep -q '\.\. 2' before; [[ $(<after) != *'.. 2'* ]]; grep -q '\.\. 45-' after)");
    restart("b");
    ASSERT_TRUE(becomes_healthy());
    on_mount("regionfs scrub mnt");
    EXPECT_EQ(rig_stop(rig, "a"), 0);
    mount("other");
    on_mount("diff -r plain other/t/c");
}

TEST_F(Replication, ACopyThatIsMadeUnderAWriterMissesNothing)
{
    start("--copies 1", {1});
    on_mount("mkdir -p mnt/t/c plain; head -c 24M /dev/urandom | tee plain/big >mnt/t/c/big");
    write_file(at("writer"), R"(RANDOM=1
        until [[ -e stop ]]; do
            f=$((RANDOM % 6)) g=$((RANDOM % 6)) at=$((RANDOM % 3000)) step=$((RANDOM % 6))
            head -c $((RANDOM * 20)) /dev/urandom >data
            for d in plain mnt/t/c; do
                case $step in
                0) dd if=data of=$d/$f bs=1000 seek=$at conv=notrunc status=none ;;
                1) dd if=data of=$d/big bs=7000 seek=$at conv=notrunc status=none ;;
                2) truncate -s $((at * 500)) $d/$f ;;
                3) rm -f $d/$f; cp $d/big $d/$f ;;
                4) touch $d/$f; ((f == g)) || mv $d/$f $d/$g ;;
                5) fallocate -p -o $((at * 5000)) -l 300000 $d/big ;;
                esac
            done
            echo >>steps
        done
        touch done)");
    ASSERT_TRUE(rig_start(rig, "writer", "timeout 300 bash -e writer", nullptr));
    add_node("b");
    ASSERT_TRUE(eventually("(($(wc -l <steps) > 5))"));
    sh("regionfs cluster set $(<url) --key-file key --copies 2");
    ASSERT_TRUE(becomes_healthy());
    sh("touch stop");
    ASSERT_TRUE(eventually("test -e done"));
    on_mount("regionfs scrub mnt");
    EXPECT_EQ(rig_stop(rig, "a"), 0);
    mount("other");
    on_mount("diff -r plain other/t/c");
}

TEST_F(Replication, CellsThatAreRemovedAndLoadedDuringAMoveArriveOnce)
{
    start("--copies 1 --move-rate 64K", {1});
    on_mount("mkdir -p mnt/t/{c,f:a}; head -c 100K /dev/urandom >mnt/t/c/ballast"); /* so the move takes a
                                                                                       second */
    add_node("b", 100);
    ASSERT_TRUE(rig_start(rig, "balance", "regionfs balance $CLUSTER --key-file key", nullptr));
    on_mount(R"(until regionfs regions mnt/t --json | jq -e '.[0].nodes == ["b"]'; do
                    touch mnt/t/f:a/$((++key))
                    rm mnt/t/f:a/$key
                    regionfs load mnt/t/f --fields a --key '{a}' <<<$key
                    sleep 0.2
                done
                diff <(seq $key) <(ls -v mnt/t/f:a)
                regionfs scrub mnt)");
    rig_kill(rig, "balance");
}

TEST_F(Replication, NobodySeesHalfOfARenameEvenIfItsMountDies)
{
    start("--copies 1", {1, 1});
    on_mount(R"(regionfs table create mnt/t --region-size 8K
                mkdir -p mnt/t/c/a; touch mnt/t/c/a/{1..300}; regionfs regions mnt/t >/dev/null)");
    mount("doomed");
    write_file(at("mover"), "cd doomed/t/c; while mv a z && mv z a; do echo >>\"$OLDPWD/steps\"; done; true");
    ASSERT_TRUE(rig_start(rig, "mover", "timeout 300 bash mover", nullptr));
    ASSERT_TRUE(eventually("test -s steps"));
    on_mount("regionfs scrub mnt");
    rig_kill(rig, "doomed");
    EXPECT_EQ(on_mount("ls mnt/t/c | wc -l; ls mnt/t/c/* | wc -l"), "1\n300\n");
    on_mount("regionfs scrub mnt");
}

TEST_F(Replication, ANodeRefusesAnEtcdThatHasBeenSetBack)
{
    start("--copies 1", {1});
    remember_disk("etcd1");
    on_mount("for t in {1..8}; do mkdir -p mnt/$t/c; done");
    EXPECT_EQ(rig_stop(rig, "mnt"), 0);
    EXPECT_EQ(rig_stop(rig, "a"), 0);
    cut_power("etcd1");
    restart("etcd1");
    ASSERT_TRUE(eventually("regionfs cluster show $(<url) --key-file key"));
    EXPECT_FALSE(rig_restart(rig, "a"));
    EXPECT_TRUE(contains(log("a"), "older map"));
}

TEST_F(Replication, ACopyThatLostWritesIsNoticedWhileAnotherIsDown)
{
    start("--copies 3", {1, 1, 1});
    on_mount("mkdir -p mnt/t/c; sync mnt/t/c");
    ASSERT_TRUE(becomes_healthy());
    const std::string nodes = on_mount("regionfs regions mnt/t --json | jq -j '.[0].nodes | add'");
    const std::string primary = nodes.substr(0, 1), set_back = nodes.substr(1, 1), down = nodes.substr(2);
    remember_disk(set_back);
    on_mount("echo new >mnt/t/c/f; sync mnt/t/c/f");
    EXPECT_EQ(rig_stop(rig, down.c_str()), 0);
    cut_power(set_back);
    restart(set_back.c_str());
    ASSERT_TRUE(eventually("[ $(regionfs regions mnt/t --json | jq -j '.[0].nodes | add') = " + primary +
                           set_back + " ]"));
    EXPECT_EQ(rig_stop(rig, primary.c_str()), 0);
    mount("other");
    EXPECT_EQ(on_mount("cat other/t/c/f"), "new\n");
}

TEST_F(Replication, ANodeWithAFailedDiskStopsNeitherRepairsNorNewTables)
{
    FaultSwitch faults(at("fault"));
    start("--copies 1", {1});
    on_mount("for t in {1..6}; do mkdir -p mnt/$t/c; echo $t >mnt/$t/c/f; done");
    ASSERT_TRUE(rig_start_node(rig, "bad", "--mips 1000 --cpus 1000", faults.wrapper().c_str()));
    faults.arm({FAULT_WRITE, "*/journal", FAULT_FAIL, EIO, 1, UINT64_MAX});
    add_node("c");
    sh("regionfs cluster set $(<url) --key-file key --copies 3");
    EXPECT_TRUE(eventually(R"(for t in {1..6}; do
                                  regionfs regions mnt/$t --json | jq -e '.[0].nodes == ["a", "c"]'
                              done)"));
    EXPECT_EQ(on_mount("mkdir -p mnt/new/c; echo x >mnt/new/c/f; cat mnt/new/c/f"), "x\n");
    EXPECT_TRUE(faults.has_struck());
    rig_kill(rig, "bad");
}

TEST_F(Replication, ASlowMoveDoesNotHoldUpARepair)
{
    start("--copies 1 --move-rate 64K", {1});
    on_mount("mkdir -p mnt/t/c; head -c 24M /dev/urandom >mnt/t/c/f"); /* six minutes at that rate */
    add_node("b", 100);
    ASSERT_TRUE(rig_start(rig, "balance", "regionfs balance $CLUSTER --key-file key", nullptr));
    ASSERT_TRUE(eventually("regionfs health mnt --json | jq -e '.moving > 0'"));
    sh("regionfs cluster set $(<url) --key-file key --copies 2");
    EXPECT_TRUE(becomes_healthy());
    rig_kill(rig, "balance");
}

TEST_F(Replication, FsyncFailsIfAnotherMountsWriteCannotBeSynced)
{
    FaultSwitch faults(at("fault"));
    rig_init(rig, "--copies 1");
    ASSERT_TRUE(rig_start_node(rig, "a", nullptr, faults.wrapper().c_str()));
    mount("writer");
    mount("mnt", "cluster_wait=2");
    on_mount("mkdir -p writer/t/c; sync writer/t/c mnt/t/c");
    faults.arm({FAULT_SYNC, "*/journal", FAULT_FAIL, EIO, 1, UINT64_MAX});
    /* The write itself fails if a background sync has met the fault first. */
    EXPECT_TRUE(eventually("timeout 60 touch writer/t/c/f || true; grep 'cannot sync' a.log"));
    EXPECT_TRUE(contains(run("timeout 60 sync mnt/t/c").err, "Input/output error"));
    for (const char *name : {"writer", "mnt", "a"})
        rig_kill(rig, name);
}
