"""Requests to a running `tokens dev`, and a catalog for it."""

import yaml

from tests.support.catalog import catalog_source, merged
from tests.support.stack import HELLO, http_client


def call(dev, path, key=None, **body):
    with http_client(dev.url, key or dev.key) as client:
        return client.post(path, json=body) if body else client.get(path)


def chat(dev, alias="demo/chat", key=None):
    return call(dev, "/v1/chat/completions", key, model=alias, messages=HELLO)


def catalog_file(tmp_path, provider, **changes):
    path = tmp_path / "catalog.yaml"
    path.write_text(yaml.safe_dump(merged(catalog_source(provider.url), changes)))
    return path
