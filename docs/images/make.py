"""Redraw the manual's pictures from the demo's report: python docs/images/make.py"""

import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import rootward

WIDTH, MARGIN = 1240, 18
# Each picture runs from the top of one element to the bottom of another.
PICTURES = {
    "report": (".masthead", "#graph"),
    "event": ("#focus", "#focus"),
}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def main() -> None:
    if not (chromium := shutil.which("chromium")):
        sys.exit("The pictures need chromium on PATH.")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([sys.executable, "-m", "rootward", "demo", "--out", folder], check=True)
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.goto(Path(folder, "report.html").as_uri())
        page.wait_for_selector("#plot .trace")
        rootward.load(Path(folder, "result.rootward")).graph.plot("trends").savefig(
            Path(__file__).with_name("modes.png")
        )
        for name, ends in PICTURES.items():
            if name == "event":
                page.click("#links tbody tr")
                page.click("[data-move=in]")
                page.click("[data-move=later]")
                page.evaluate("scrollTo(0, 0)")
            first, last = (page.locator(end).bounding_box() for end in ends)
            top, bottom = max(first["y"] - MARGIN, 0), last["y"] + last["height"] + MARGIN
            clip = {"x": 0, "y": top, "width": WIDTH, "height": bottom - top}
            picture = Image.open(BytesIO(page.screenshot(full_page=True, clip=clip)))
            few_colours = picture.convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
            few_colours.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    main()
