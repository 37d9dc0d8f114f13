"""One visit to every page, first of an empty cluster and then of a full one. pages.bats starts it."""

import json
import os
import signal
import subprocess
from pathlib import Path

from browser import MNT, Browser, Keys, regionfs

BRAIN = Path("/usr/share/mricron/templates/ch2.nii.gz")
MARKUP = '<img src="http://192.0.2.1/x" onerror="alert(1)">'
FLOW = """[flow]
mount = mnt
at = 02:30
[sums]
job = --source mnt/study/image --target mnt/study/sums --builtin checksum
[ages]
load = mnt/study/meta participants.tsv --key {participant_id}
[cohort]
after = ages
sql = SELECT key FROM study WHERE meta:age > 30
[report]
after = sums, cohort
command = make report
"""


def ranked(query):
    results = json.loads(regionfs("search", MNT, f"{query} limit:20", "--json"))
    return [" ".join(result["title"].split()) for result in results]


def fill_store():
    shared = Path(os.environ["SHARED"])
    regionfs("import", MNT, shared / "catalogs/us-gsa.data.json", shared / "catalogs/us-dhs.data.json")
    hostile = {"title": MARKUP, "landingPage": "javascript://a/%0aalert(1)"}
    (MNT / "registry/description/markup").write_text(json.dumps(hostile))
    (MNT / "registry/description/draft").write_text('{"title": "Unfinished",\n')
    Path("cuts").write_text("".join(f"ds003/sub-{number:02}\n" for number in range(2, 14)))
    columns = [f"--column={name}" for name in ("image", "meta:age", "flows")]
    regionfs("table", "create", MNT / "study", *columns, "--pre-split", "cuts")
    subprocess.run(["tar", "-xzf", shared / "bids/ds003.tar.gz", "-C", MNT / "study/image"], check=True, timeout=120)
    (MNT / "study/meta:age/ds003").mkdir()
    for number in range(1, 14):
        scan = MNT / f"study/image/ds003/sub-{number:02}/anat/sub-{number:02}_T1w.nii.gz"
        scan.write_bytes(BRAIN.read_bytes())
        (MNT / f"study/meta:age/ds003/sub-{number:02}").write_text(f"{20 + number}\n")
    (MNT / "study/flows/nightly.ini").write_text(FLOW)


def empty_pages(browser):
    browser.visit("/search", "Log in")
    browser.look("login")
    browser.log_in("admin")
    pages = dict(search="no records", tables="no table", sql="Run", jobs="no job", cluster="Regions", problems="valid")
    for page, text in pages.items():
        browser.visit(f"/{page}", text)
        browser.look(f"{page}-empty")


def search(browser):
    browser.visit("/search", "Publisher")
    browser.press("federal buildings", Keys.ENTER)
    titles = ranked("federal buildings")
    browser.until(lambda: browser.texts(".result h3") == titles)
    browser.sees("Publisher")
    assert len(browser.texts(".result .bars i")) == 7 * len(titles) > 70
    browser.look("search")

    weights = MNT / "registry/weights"
    (weights / "trial").write_text((weights / "default").read_text().replace("currentness = 1", "currentness = 5"))
    trial = ranked("federal buildings weights:trial")
    assert trial != titles
    browser.tab_to("currentness")
    browser.press(Keys.END)
    browser.until(lambda: browser.texts(".result h3") == trial)

    name, total = browser.texts(".filters a")[1].split("\n")
    browser.choose(f"{name}\n{total}", "×")
    assert browser.text("[role=status]").split()[0] == total
    browser.choose(browser.texts(".result h3")[0], "To raise it")
    browser.look("record")

    browser.visit("/search?q=onerror", MARKUP)
    browser.choose(MARKUP, "javascript://")
    assert not browser.texts("main img, a[href^=javascript]")


def tables(browser):
    browser.visit("/search?q=rhyme", "Rhyme judgment")
    browser.choose("Rhyme judgment", "In this store")
    browser.choose("Browse the files", "sub-01/")
    browser.look("directory")
    browser.choose("sub-01/", "anat/")
    browser.choose("anat/", "sub-01_T1w.nii.gz")
    browser.choose("sub-01_T1w.nii.gz", "181 × 217 × 181")
    browser.until(lambda: browser.find("figure img").get_property("naturalHeight") == 217)
    browser.look("image")
    browser.choose("Download", "Download")
    saved = Path("sub-01_T1w.nii.gz")
    browser.until(lambda: saved.exists() and saved.stat().st_size)
    assert saved.read_bytes() == BRAIN.read_bytes()

    browser.visit("/tables?path=study/image/ds003/participants.tsv", "participant_id")
    browser.look("text")
    browser.visit("/tables", "meta:age")
    browser.look("tables")
    browser.visit("/tables?path=study/meta:age", "From key")
    browser.tab_to("start")
    browser.press("ds003/sub-02", Keys.TAB, "ds003/sub-04", Keys.ENTER)
    browser.until(lambda: browser.texts("td a") == ["ds003/sub-02", "ds003/sub-03"])
    browser.look("range")

    browser.visit("/sql", "Run")
    browser.press("SELECT key, meta:age FROM study WHERE meta:age > 31")
    browser.choose("Run", "ds003/sub-13")
    assert browser.texts("td") == ["ds003/sub-12", "32", "ds003/sub-13", "33"]
    browser.look("sql")
    browser.choose("Download as CSV", "Run")
    browser.until(lambda: Path("result.csv").exists() and "ds003/sub-13,33" in Path("result.csv").read_text())


def cluster(browser):
    def limit_moves(rate):
        regionfs("cluster", "set", os.environ["CLUSTER"], "--key-file", os.environ["KEY_FILE"], "--move-rate", rate)

    limit_moves("1M")
    browser.visit("/cluster", "Every region is where it should be")
    browser.choose("Balance now", "Ordered")
    browser.until(lambda: browser.texts("rect.coming") and "Every region" not in browser.text())
    browser.look("cluster")
    browser.pose("cluster", 945)
    limit_moves("1G")
    browser.sees("Every region is where it should be")


def jobs(browser):
    source = ["job", "run", "--source", MNT / "study/image", "--glob", "*_T1w.nii.gz", "--on", "local"]
    regionfs(*source, "--target", MNT / "study/sums", "--builtin", "checksum")
    program = f"echo '{MARKUP}'; case $1 in *sub-01*) ;; *) exec sleep 100 ;; esac"
    command = ["timeout", "120", "regionfs", *source, "--target", MNT / "study/qc", "--map", program]
    with subprocess.Popen(command) as job:
        try:
            browser.visit("/jobs", "1 of 13")
            browser.look("jobs")
            browser.choose("Job 2", "Cancel the job")
            assert browser.text("pre").strip() == MARKUP
            browser.look("job")
            browser.choose("Cancel the job", "cancelled")
        finally:
            job.terminate()
    browser.visit("/tables?path=study/flows/nightly.ini", "Draw as a flow")
    browser.choose("Draw as a flow", "Step")
    assert (len(browser.texts(".graph rect")), len(browser.texts(".graph .edge"))) == (4, 3)
    browser.look("flow")
    browser.pose("flow", 408)


def administration(browser):
    browser.visit("/problems", "registry/description/draft")
    browser.look("problems")
    browser.visit("/users", "Add a user")
    browser.tab_to("name")
    browser.press("guest", Keys.ENTER)
    browser.sees("guest", "table")
    browser.look("users")
    browser.visit("/audit", "cancel job")
    browser.look("audit")
    browser.visit("/account", "API tokens")
    browser.choose("Make a token", "Bearer rfs_admin_")
    browser.look("account")
    browser.choose("Log out", "Log in")
    browser.log_in("reader")
    assert browser.texts("header nav a") == ["Search", "Tables", "SQL", "Jobs", "Cluster", "reader"]


def lost_node(browser):
    browser.visit("/cluster", "4 of 4")
    os.kill(int(os.environ["PID_OF_FOUR"]), signal.SIGTERM)
    browser.sees("node four is down")
    assert "not healthy" in browser.text() and "four, down" in browser.text(".map")
    browser.look("cluster-failing")


with Browser() as chromium:
    empty_pages(chromium)
    fill_store()
    for part in search, tables, cluster, jobs, administration, lost_node:
        part(chromium)
