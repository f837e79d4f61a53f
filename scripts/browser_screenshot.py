"""Regenerates screenshots/browser.png: three pages of the real server, in Chromium at a phone's size."""

import io
import os
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

from flowdeck.engine import approve, load_flow, resume
from flowdeck.flows import bundled_flows
from scripts.sample_change import scripted_fix
from scripts.sample_queue import start_sample_queue
from tests.support.chromium import PHONE, running_chromium, sign_in
from tests.support.web import issue, serve_process

PICTURE = Path(__file__).resolve().parent.parent / "screenshots" / "browser.png"
_GAP = 32
_NOTES = """\
name: Release notes
steps:
  - name: draft
    set:
      previous_output: |-
        What's new in 2.1

        Imports are twice as fast, and sync no longer misses renamed files.

        - A new --dry-run flag
        - Clearer errors when a token has expired
    review: {message: Are these notes ready to publish?, approvers: [ada, grace], on_reject: skip}
  - {name: publish, shell: [echo, published]}
"""


def start_runs(folder: Path) -> tuple[str, str]:
    """Returns the ids of a review of a text, and of the confirmation of a file change."""
    (folder / "notes.yaml").write_text(_NOTES, encoding="utf-8")
    [notes] = load_flow(folder / "notes.yaml").run().reviews
    with scripted_fix(folder) as launch:
        run = load_flow(bundled_flows()["fix-issue"]).run(launch.input, variables=launch.variables)
        while not any(review.diff for review in run.reviews):
            run = resume(approve(run.reviews[0].id))
    start_sample_queue(folder)
    return notes.id, run.reviews[0].id


def main(folder: Path) -> None:
    notes, change = start_runs(folder)
    shots = []
    with serve_process() as url, running_chromium() as browser:
        page = browser.new_page(**PHONE)
        page.goto(url)
        sign_in(page, issue("ada"))
        for path, scheme in (("/", "light"), (f"/reviews/{notes}", "light"), (f"/reviews/{change}", "dark")):
            page.emulate_media(color_scheme=scheme)
            page.goto(url + path)
            shots.append(Image.open(io.BytesIO(page.screenshot())))
    width, height = shots[0].size
    picture = Image.new("RGB", ((width + _GAP) * len(shots) + _GAP, height + 2 * _GAP), "#8a94a6")
    for place, shot in enumerate(shots):
        picture.paste(shot, (_GAP + (width + _GAP) * place, _GAP))
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "importer")
        project.mkdir()
        # Nothing of this machine may show, and no notice may leave it.
        for variable in [name for name in os.environ if name.startswith("FLOWDECK_")]:
            del os.environ[variable]
        os.environ.update(FLOWDECK_HOME=str(Path(scratch, "home")), XDG_CONFIG_HOME=str(Path(scratch, "config")))
        with chdir(project):
            main(project)
