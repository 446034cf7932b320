"""Open a report from its local file in real Chromium.

    with open_report(visualization_or_folder) as report:
        report.open_section("s__Escherichia_coli")
        assert "3 genes" in report.text()
        report.screenshot("genes.png")
        table = report.download("Download TSV").read_text()

Leaving the block fails if the page logged an error, opened a dialog or asked for anything but a
local file. `report.page` is playwright's page; call `report.settle()` after acting on it.
"""

import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


class Report:
    def __init__(self, page):
        self.page = page
        self.errors = []
        self.requests = []
        self.files = []
        self.seconds_to_open = None
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        page.on("dialog", self._refuse_dialog)
        page.on("request", self._record)

    def _refuse_dialog(self, dialog):
        self.errors.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    def _record(self, request):
        if request.url.startswith("file:"):
            self.files.append(request.url)
        elif not request.url.startswith(("data:", "blob:")):
            self.requests.append(request.url)

    @property
    def shown(self):
        """The overview or the open section."""
        return self.page.locator("article:visible")

    def settle(self):
        """Wait until everything on show is loaded and drawn."""
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        self.page.wait_for_function("Strain.pending === 0")

    def open_section(self, name, tab=None):
        self.page.locator("nav a").evaluate_all(
            "(links, name) => links.find(link => link.sectionName === name).click()", name
        )
        self.settle()
        if tab and self.shown.locator(".tabs").count():
            self.shown.locator(".tabs").get_by_text(tab, exact=True).click()
            self.settle()

    def text(self):
        return self.shown.inner_text()

    def figure_text(self):
        """Every label of the figures on show."""
        return self.shown.locator(".plot text").all_text_contents()

    def rows(self, table=0):
        """The cells on screen of one of the tables on show."""
        lines = self.shown.locator("table:visible").nth(table).locator("tbody tr")
        return lines.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")

    def download(self, button, nth=0):
        """Press "Download TSV" or "Save SVG", and give the saved file's path."""
        with self.page.expect_download() as started:
            self.shown.get_by_role("button", name=button).nth(nth).click()
        return Path(started.value.path())

    def screenshot(self, path):
        self.page.screenshot(path=path, full_page=True)


@contextmanager
def open_report(source, width=1400, scale=1):
    """Open a Visualization, or the folder that holds a report's `index.html`."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with tempfile.TemporaryDirectory() as exported, sync_playwright() as playwright:
        if hasattr(source, "export_data"):
            source.export_data(exported)
            source = exported
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        window = {"width": width, "height": 900}
        report = Report(browser.new_page(viewport=window, device_scale_factor=scale, offline=True))
        start = time.perf_counter()
        report.page.goto((Path(source) / "index.html").resolve().as_uri())
        assert report.errors == []
        report.settle()
        report.seconds_to_open = time.perf_counter() - start
        yield report
        browser.close()
    assert report.errors == []
    assert report.requests == []
