"""`tokens catalog test` against the real server."""

import sys

from tests.support.dev import ROOT


def test_both_routes_pass(catalog_file, workplace):
    command = [sys.executable, "-m", "tokens_cli", "catalog", "test", "--catalog", catalog_file, "--yes"]
    output = workplace.run(command, cwd=ROOT)
    assert "10 passed, 0 failed" in output
