"""What a picture of 20,000 entities costs the viewer's page: `python -m benchmarks.viewer`."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.arena_players import CHROMIUM_FLAGS, PATIENCE_MS
from benchmarks.dev_process import DevProcess, add_free_ports

COUNT_PICTURES = """(ms) => new Promise((resolve) => {
  let [pictures, end] = [0, performance.now() + ms];
  const next = (now) => (now < end ? (pictures++, requestAnimationFrame(next)) : resolve(pictures));
  requestAnimationFrame(next);
})"""


def measure(page: Page, seconds: float) -> str:
    """The times are those of the page's thread, so other work on its core adds little to them."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent_ms() -> tuple[float, float]:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        spent = {metric["name"]: 1000 * metric["value"] for metric in metrics}
        return spent["TaskDuration"], spent["ScriptDuration"]

    before = spent_ms()
    pictures = page.evaluate(COUNT_PICTURES, 1000 * seconds)
    whole, script = ((now - then) / pictures for now, then in zip(spent_ms(), before, strict=True))
    devtools.detach()
    return (
        f"a picture takes {whole:.1f} ms (16.7), {script:.1f} ms of it script; "
        f"{pictures / seconds:.0f} pictures a second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=20_000)
    parser.add_argument("--seconds", type=float, default=4)
    flags = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        world_file = Path(folder, "world.toml")
        world_file.write_text(f'[world]\ngame = "demo"\n[game]\nnpcs = {flags.entities}\n')
        with DevProcess(Path(folder), add_free_ports(world_file)) as dev:
            dev.expect("is up")
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            page = browser.new_page(viewport={"width": 1280, "height": 760})
            page.goto(f"http://127.0.0.1:{dev.port}/#inspect")
            page.get_by_text(f"{flags.entities:,} dots in").wait_for(timeout=PATIENCE_MS)
            measure(page, flags.seconds)  # lets the browser compile the drawing
            for _ in range(3):
                print(measure(page, flags.seconds), flush=True)
            browser.close()


if __name__ == "__main__":
    main()
