"""Debian's Chromium without a screen, driven as a user drives it."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from . import expect
from .image import TREE

AXE = TREE / "build/npm/node_modules/axe-core/axe.min.js"
PICTURES = TREE / "build/screenshots"
DESK, PHONE = (1400, 1000), (375, 740)
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--lang=en-GB",
         "--no-proxy-server", "--disable-dev-shm-usage", "--js-flags=--expose-gc",
         "--enable-precise-memory-info"]
# A control by the name that a screen reader gives it. An open form hides the rest of the page.
FIND = """
const name = element => element.getAttribute("aria-label") ??
    element.labels?.[0]?.firstChild.textContent ?? element.textContent;
const root = document.querySelector("dialog[open]") ?? document;
return [...root.querySelectorAll("button, a, input, select")].find(element =>
    (name(element) || element.labels?.[0]?.textContent || "").startsWith(arguments[0]) &&
    !element.disabled);
"""


def start_chromium(downloads, zone):
    # Debian's python3-selenium, which another python3 on the PATH would not find.
    sys.path.append("/usr/lib/python3/dist-packages")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    service = Service(shutil.which("chromedriver"), env={**os.environ, "TZ": zone})
    return webdriver.Chrome(service=service, options=options)


class Browser(contextlib.AbstractContextManager):
    def __init__(self, node, zone="UTC"):
        self.node, self.downloads = node, Path(tempfile.mkdtemp())
        self.driver = start_chromium(self.downloads, zone)
        self.driver.set_script_timeout(120)
        self.look(DESK)

    def __exit__(self, failure, *_):
        with contextlib.suppress(Exception):
            if failure:
                self.node.note(f"the page shows {self.text()!r}")
                self.node.note(f"the console has {self.console()}")
                self.picture("failure")
        self.driver.quit()
        shutil.rmtree(self.downloads)

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def look(self, size, dark=False):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}]})

    def element(self, selector, seconds=90):
        return expect.eventually(
            lambda: self.script("return document.querySelector(arguments[0])", selector),
            f"an element {selector}", seconds)

    def count(self, selector):
        return self.script("return document.querySelectorAll(arguments[0]).length", selector)

    def text(self, selector="body"):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map(element => element.innerText).join('\\n')", selector)

    def shows(self, *parts, within="body", seconds=90):
        def has_all():
            text = self.text(within)
            return all(part in text for part in parts) and text
        return expect.eventually(has_all, f"{parts} in {within}", seconds)

    def loses(self, part, within="body"):
        expect.eventually(lambda: part not in self.text(within), f"no {part!r} in {within}", 90)

    def offers(self, name):
        return self.script(FIND, name)

    def control(self, name):
        return expect.eventually(lambda: self.offers(name), f"a control {name!r}", 90)

    def click(self, name):
        self.node.note(f"click {name}")
        control = self.control(name)
        self.script("arguments[0].scrollIntoView({block: 'center'})", control)
        control.click()

    def fill(self, values):
        """By the fields' labels. A choice takes its value, and a date its ISO form."""
        for name, value in values.items():
            self.node.note(f"fill {name} with {value!r}")
            control = self.control(name)
            if control.get_property("type") in ("text", "number"):
                control.clear()
                control.send_keys(value)
            else:
                self.script("arguments[0].value = arguments[1]; "
                            "arguments[0].dispatchEvent(new Event('change'))", control, value)

    def value(self, name):
        return self.control(name).get_property("value")

    def press(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)

    def focused(self):
        return self.script("const at = document.activeElement; "
                           "return at.getAttribute('aria-label') ?? at.labels?.[0]?.textContent ?? "
                           "(at === document.body ? '' : at.textContent)")

    def tab_to(self, name):
        for _ in range(80):
            if self.focused().startswith(name):
                return
            self.press("\t")
        raise AssertionError(f"Tab does not reach {name!r}")

    def console(self):
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]

    def picture(self, name):
        PICTURES.mkdir(exist_ok=True)
        self.driver.save_screenshot(str(PICTURES / f"{name}.png"))

    def expect_accessible(self, what):
        """axe-core finds nothing, and the page is no wider than its window."""
        if not self.script("return 'axe' in window"):
            self.script(AXE.read_text())
        found = self.driver.execute_async_script(
            "axe.run(document, {preload: false}).then(arguments[0])")
        assert found["passes"], "axe-core has checked nothing"
        expect.equal([(rule["id"], rule["nodes"][0]["html"], rule["nodes"][0]["failureSummary"])
                      for rule in found["violations"]], [], f"what axe-core finds in {what}")
        expect.equal(self.script("const root = document.documentElement; "
                                 "return root.scrollWidth - root.clientWidth"), 0,
                     f"the pixels by which {what} is too wide")

    def expect_accessible_everywhere(self, name):
        """At both widths and in both themes. Each leaves a picture in build/screenshots."""
        for size, dark in [(PHONE, True), (PHONE, False), (DESK, True), (DESK, False)]:
            self.look(size, dark)
            expect.eventually(lambda: (self.script("return innerWidth") <= PHONE[0]) ==
                              (size == PHONE), "the new width")
            view = f"{name}-{'phone' if size == PHONE else 'desk'}-{'dark' if dark else 'light'}"
            self.expect_accessible(view)
            self.picture(f"{self.node.suite}-{view}")
