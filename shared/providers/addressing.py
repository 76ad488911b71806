"""The URL and the headers of a request to a provider, apart from its credential."""

from urllib.parse import quote, urlencode

from shared.catalog.profiles import PROFILES
from shared.catalog.schema import Provider
from shared.catalog.traits import Traits
from shared.providers.client import ProviderRequest
from shared.wire.format import ApiFormat


def provider_request(
    provider: Provider, traits: Traits, api_format: ApiFormat, headers: dict[str, str], body: bytes
) -> ProviderRequest:
    """The catalog's headers replace the format's `headers`, except that `anthropic-beta` gets both."""
    url = provider.base_url.rstrip("/") + api_format.path
    if provider.query:
        url += "?" + urlencode(provider.query, quote_via=quote)
    sent = dict(headers)
    if traits.anthropic_version and "anthropic-version" in headers:
        sent["anthropic-version"] = traits.anthropic_version
    sent |= provider.headers
    if "anthropic-beta" in headers.keys() & provider.headers.keys():
        sent["anthropic-beta"] += "," + headers["anthropic-beta"]
    return ProviderRequest(provider, url, sent, body, PROFILES[provider.profile_name].auth or api_format.auth)
