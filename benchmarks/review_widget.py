"""From the key press to the next row on screen, in JupyterLab, on 240 rows and on 10,080.

Run: python benchmarks/review_widget.py    (needs Chromium)
"""

import runpy
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import Browser, sync_playwright

from sota_bench.core.records import row_record
from sota_bench.formats import read_slice
from sota_bench.storage.files import jsonl_text

LAB = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "lab.py"))
PRESS = """([key, watched]) => new Promise((resolve) => {
    const widget = document.querySelector(".sb-review"), start = performance.now();
    const painted = () => requestAnimationFrame(() => resolve(performance.now() - start));
    const observer = new MutationObserver(() => { observer.disconnect(); painted(); });
    observer.observe(widget.querySelector(watched), {childList: true});
    widget.querySelector(".code").dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
})"""


def milliseconds(browser: Browser, copies: int) -> list[float]:
    rows = [
        replace(
            row, finding_id=f"{row.finding_id}-{n}", pair_id=row.pair_id and f"{row.pair_id}-{n}"
        )
        for row in read_slice("authz_v1")
        for n in range(copies)
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.jsonl").write_text(jsonl_text(map(row_record, rows)))
        with LAB["served"](Path(folder), "rows.jsonl") as address:
            page, times = LAB["widget_at"](browser, address), []
            for _ in range(100):
                page.locator(".sb-review [data-action=vuln]").click()
                page.locator(".sb-review .present").wait_for()
                times.append(page.evaluate(PRESS, ["n", ".code"]))
            page.close()
    most = quantiles(times, n=20)[-1]
    print(f"{len(rows):,} rows: median {median(times):.0f} ms, 95% within {most:.0f} ms")
    return times


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        small, large = (median(milliseconds(chromium, copies)) for copies in (1, 42))
    print(f"42 times the rows takes {large / small:.2f} times as long")
