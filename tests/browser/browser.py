"""Headless Chromium on the console at $CONSOLE. With $SCREENSHOTS, pictures of the pages go there."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

CONSOLE = os.environ["CONSOLE"]
MNT = Path(os.environ["MNT"])
WIDTHS = {"narrow": 390, "wide": 1240}
HEIGHT = 800
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def regionfs(*arguments):
    return subprocess.run(["regionfs", *map(str, arguments)], check=True, stdout=subprocess.PIPE, timeout=120).stdout


class Browser:
    def __enter__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": os.getcwd()})
        self.resize(WIDTHS["wide"], HEIGHT)
        return self

    def __exit__(self, failure, *_):
        try:
            if failure:
                print(self.text("body")[:2000], self.driver.get_log("browser"))
            else:
                self.check_logs()
        finally:
            self.driver.quit()

    def complaints(self):
        """Those since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] in ("SEVERE", "WARNING")]

    def was_refused(self, status):
        complaints = self.complaints()
        assert complaints and all(f"status of {status}" in each for each in complaints), complaints

    def check_logs(self):
        complaints = self.complaints()
        assert not complaints, complaints
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
        strangers = [url for url in urls if not url.startswith((f"{CONSOLE}/", f"blob:{CONSOLE}/", "data:"))]
        assert urls and not strangers, strangers

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def until(self, condition):
        return WebDriverWait(self.driver, 60, 0.05, [StaleElementReferenceException]).until(lambda _: condition())

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", selector)

    def text(self, selector="main"):
        return "\n".join(self.texts(selector))

    def sees(self, text, selector="main"):
        self.until(lambda: text in self.text(selector) and not self.texts("[aria-busy]"))

    def visit(self, fragment, text):
        self.driver.get(f"{CONSOLE}/#{fragment}")
        self.sees(text)

    def find(self, selector):
        return self.until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def tab_to(self, label):
        """Presses Tab until the focus is on what has this text or name. The tests use no mouse."""
        for _ in range(100):
            self.press(Keys.TAB)
            if label in self.evaluate("[document.activeElement.innerText, document.activeElement.name]"):
                return
        raise AssertionError(f"the keyboard does not reach {label}")

    def choose(self, label, then):
        self.tab_to(label)
        self.press(Keys.ENTER)
        self.sees(then)

    def log_in(self, name):
        self.visit("/search", "Log in")
        self.press(name, Keys.TAB, os.environ["PASSWORD"], Keys.ENTER)
        self.sees("Weights")

    def save(self, name, width, height):
        if os.environ.get("SCREENSHOTS"):
            self.resize(width, height)
            path = Path(os.environ["SCREENSHOTS"], f"{name}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(self.driver.execute_cdp_cmd("Page.captureScreenshot", {})["data"]))
            self.resize(WIDTHS["wide"], HEIGHT)

    def look(self, name):
        """Checks that the page fits a phone and a desktop."""
        for kind, width in WIDTHS.items():
            self.resize(width, 300)
            wide, high = self.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
            assert wide <= width, f"{name} is {wide} pixels wide on a screen of {width}"
            self.save(f"{name}-{kind}", width, min(high, 1500))
        self.resize(WIDTHS["wide"], HEIGHT)

    def pose(self, name, height):
        """Saves a picture for docs/images."""
        self.evaluate("document.activeElement.blur(), scrollTo(0, 0)")
        self.save(f"docs/{name}", 1000, height)
