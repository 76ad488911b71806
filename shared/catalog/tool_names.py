"""The name by which a provider's tool is priced and counted, whatever version a request declares."""

import re

WEB_SEARCH = "web_search"

_VERSION = re.compile(r"(_preview)?(_\d{8}|_\d{4}_\d\d_\d\d)?$")


def tool_name(tool_type: str) -> str:
    """`web_search_20250305` and `web_search_preview_2025_03_11` are both `web_search`."""
    return _VERSION.sub("", tool_type, count=1)
