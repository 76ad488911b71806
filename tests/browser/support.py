"""Steps that several browser tests take."""

import csv

from playwright.sync_api import expect

from tests.support.stack import HELLO, http_client


def chat(url, secret, model="test/chat"):
    with http_client(url, secret) as http:
        return http.post("/v1/chat/completions", json={"model": model, "messages": HELLO})


def press(page, name):
    page.get_by_role("button", name=name).click()


def copied_secret(page):
    press(page, "Copy the secret")
    expect(page.get_by_role("button", name="Copy the secret")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
