import asyncio
import hashlib
import hmac

import pytest

from shared.catalog.schema import Provider
from shared.errors import GatewayError
from shared.providers.credentials import Credentials


def headers(base_url="http://127.0.0.1/v1", default_auth="bearer", stored="s3cret\n", **fields):
    """Nothing is sent anywhere."""
    provider = Provider(base_url=base_url, speaks=("chat",), **fields)
    call = Credentials({"KEY": stored}.get).headers(provider, f"{base_url}/messages", b"{}", default_auth)
    return {name.lower(): value for name, value in asyncio.run(call).items()}


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        ({"secret": "KEY"}, {"authorization": "Bearer s3cret"}),
        ({"secret": "KEY", "default_auth": "x-api-key"}, {"x-api-key": "s3cret"}),
        (
            {"secret": "KEY", "default_auth": "x-api-key", "auth": "bearer"},
            {"authorization": "Bearer s3cret"},
        ),
        ({"secret": "KEY", "auth": "api-key"}, {"api-key": "s3cret"}),
        ({"auth": "none"}, {}),
        ({}, {}),
    ],
)
def test_each_kind_of_credential_has_its_header(fields, sent):
    assert headers(**fields) == sent


@pytest.mark.parametrize("stored", [None, " ", "two\nlines"])
def test_an_unusable_secret_makes_the_route_unavailable(stored):
    with pytest.raises(GatewayError) as raised:
        headers(secret="KEY", stored=stored)

    assert raised.value.code == "no_upstream_available"


@pytest.mark.parametrize(
    ("host", "fields", "region", "service"),
    [
        ("bedrock-mantle.eu-west-1.api.aws", {}, "eu-west-1", "bedrock-mantle"),
        ("bedrock-runtime.us-west-2.amazonaws.com", {}, "us-west-2", "bedrock"),
        ("vpce-1.bedrock-runtime.us-west-2.vpce.amazonaws.com", {}, "us-west-2", "bedrock"),
        ("llm.example.com", {"region": "ap-south-1"}, "ap-south-1", "bedrock"),
    ],
)
def test_sigv4_signs_the_body_for_the_hosts_service_and_region(host, fields, region, service):
    sent = headers(f"https://{host}/v1", auth="sigv4", **fields)

    at, body = sent["x-amz-date"], hashlib.sha256(b"{}").hexdigest()
    names, scope = "host;x-amz-content-sha256;x-amz-date", f"{at[:8]}/{region}/{service}/aws4_request"
    request = (
        f"POST\n/v1/messages\n\nhost:{host}\nx-amz-content-sha256:{body}\nx-amz-date:{at}\n\n{names}\n{body}"
    )
    key = b"AWS4testing"
    for part in (
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{at}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}",
    ):
        key = hmac.digest(key, part.encode(), "sha256")
    assert sent["authorization"] == (
        f"AWS4-HMAC-SHA256 Credential=testing/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    )
