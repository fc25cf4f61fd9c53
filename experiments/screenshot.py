"""Takes the README's picture of `muzero explore`, with the `browser` extra and Chromium.

python experiments/screenshot.py docs/pictures/explore.png
"""

import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

command = [sys.executable, "-m", "muzero", "explore", "--no-browser", "--env", "connect_four"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1360, "height": 840})
            page.goto(next(word for word in server.stdout.readline().split() if "://" in word))
            for move in (3, 3, 4, 2, 4, 4, 2):
                page.click(f"#board [aria-label='Play {move}'] >> nth=0")
            page.select_option("[name=rule]", "uct")
            page.select_option("[name=model]", "learned")
            page.click("#finish")
            page.wait_for_selector("text=100 of 100 simulations", timeout=120_000)
            page.screenshot(path=sys.argv[1])
    finally:
        server.terminate()
