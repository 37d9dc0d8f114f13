"""The project's examples on one machine, and what a user can get wrong there. pages.bats starts it."""

import os
import shutil
from pathlib import Path

from browser import MNT, Browser, Keys, regionfs

EXAMPLES = Path(__file__).parents[2] / "examples"


def registry(browser):
    browser.log_in("admin")
    browser.sees("Publisher")
    browser.pose("search", 760)
    browser.choose("Tide gauge readings", "To raise it")
    browser.pose("record", 720)
    browser.visit("/search?q=zebra", "No record matches")
    browser.look("search-nothing")

    browser.visit("/search", "Publisher")
    browser.tab_to("validity")
    browser.press(Keys.RIGHT)
    browser.choose("Save for everyone", "Saved")
    assert "validity = 1.5" in (MNT / "registry/weights/default").read_text()


def long_numbers(browser):
    browser.visit("/sql", "Run")
    browser.press("SELECT 9007199254740993, 0")
    browser.choose("Run", "9007199254740993")
    assert browser.texts("td") == ["9007199254740993", "0"]


def live_page(browser):
    browser.visit("/cluster", "This machine")
    browser.look("machine")
    browser.tab_to(browser.text(".scroll"))
    focused = browser.evaluate("document.activeElement")
    (MNT / "study/image/more").write_bytes(bytes(3 << 20))
    browser.sees("3.0 MiB")
    assert browser.evaluate("document.activeElement") == focused


def mistakes(browser):
    pages = {
        "query": ("/search?q=sort:size", 400, "sort:score"),
        "record": ("/record?id=none", 404, "There is no record none"),
        "row": ("/tables?path=study/image/none", 404, "There is no study/image/none"),
        "job": ("/job?id=7", 404, "There is no job 7"),
        "flow": ("/flow?path=study/image/tapping/dataset_description.json", 400, "dataset_description.json:1"),
    }
    for name, (fragment, status, text) in pages.items():
        browser.visit(fragment, text)
        browser.was_refused(status)
        browser.look(f"wrong-{name}")

    browser.visit("/tables", "study")
    regionfs("user", "remove", MNT, "admin")
    browser.choose("study", "Log in")
    browser.press("admin", Keys.TAB, os.environ["PASSWORD"], Keys.ENTER)
    browser.sees("The name or the password is wrong")
    browser.was_refused(401)
    browser.look("wrong-password")


def dark(browser):
    scheme = {"name": "prefers-color-scheme", "value": "dark"}
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
    browser.driver.refresh()
    browser.log_in("reader")
    browser.sees("Publisher")
    browser.look("search-dark")


shutil.copytree(EXAMPLES / "tapping", MNT / "study/image/tapping")
regionfs("import", MNT, EXAMPLES / "coast.data.json", EXAMPLES / "archive.csv")
with Browser() as chromium:
    for part in registry, long_numbers, live_page, mistakes, dark:
        part(chromium)
