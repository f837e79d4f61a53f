"""The Chromium that is on the PATH, headless, at a phone's size or a laptop's."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True, "device_scale_factor": 2}
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def running_chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "`chromium` is not on the PATH. Install Debian's chromium, as .ci/run does."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*_FLAGS, "--disable-sync"])


def sign_in(page, token):
    page.get_by_label("Your token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()
