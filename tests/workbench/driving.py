"""Start a workbench and a browser, and work the page as a person would."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

from ramiform.workbench.server import Server

QUIET = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip
PATIENCE = 120_000  # milliseconds; only a failing test waits this long


def find_chromium():
    names = [os.environ.get("RAMIFORM_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)
        yield browser
        browser.close()


@contextmanager
def serving(folder, **options):
    server = Server(folder, **options)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@contextmanager
def command(folder):
    """Run ``ramiform serve`` in a process of its own; yields the process and its address."""
    arguments = [sys.executable, "-m", "ramiform", "serve", str(folder), "--no-browser"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process, process.stdout.readline().decode().strip()
        finally:
            process.terminate()


def painted(page):
    """Wait until the stage shows all that has happened so far."""
    page.locator(".stage[data-view]").wait_for()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def on_screen(page, x, y):
    """Return where a flat image's position is in the window."""
    painted(page)
    stage = page.locator(".stage")
    left, top, scale = map(float, stage.get_attribute("data-view").split(","))
    box = stage.bounding_box()
    return box["x"] + left + scale * x, box["y"] + top + scale * y


@contextmanager
def editing(page):
    """Wait, on leaving, until the edit that was asked for is saved and shown."""
    painted(page)
    before = page.locator(".stage").get_attribute("data-revision")
    yield
    page.locator(f'.stage:not([data-revision="{before}"]), .toast.error').first.wait_for()
    assert not page.locator(".toast.error").all_inner_texts()


def drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=4)
    page.mouse.up(button=button)


def open_first(page, url):
    page.goto(url + "#/trace")
    painted(page)


def edit_at(page, position):
    with editing(page):
        page.mouse.click(*on_screen(page, *position[:2]))


def edit_by_key(page, key):
    with editing(page):
        page.keyboard.press(key)


def shown_string(page):
    return [int(term) for term in page.locator(".term").all_inner_texts()]
