"""AWS's Signature Version 4, for the one kind of request that DynamoDB takes.

botocore's signer handles every kind, which took a sixth of a small request's CPU. A test compares the two.
"""

import hmac
import time
from functools import lru_cache, reduce
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import quote


class Credentials(NamedTuple):
    access_key: str
    secret_key: str
    token: str | None = None


def signed_headers(
    host: str, path: str, region: str, credentials: Credentials, operation: str, body: bytes
) -> dict[str, str]:
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = {  # the signature needs them in alphabetical order
        "content-type": "application/x-amz-json-1.0",
        "host": host,
        "x-amz-date": moment,
        **({"x-amz-security-token": credentials.token} if credentials.token else {}),
        "x-amz-target": f"DynamoDB_20120810.{operation}",
    }
    names, lines = ";".join(headers), "".join([f"{name}:{value}\n" for name, value in headers.items()])
    request = f"POST\n{quote(path)}\n\n{lines}\n{names}\n{sha256(body).hexdigest()}"
    scope = f"{moment[:8]}/{region}/dynamodb/aws4_request"
    to_sign = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{sha256(request.encode()).hexdigest()}"
    signature = _mac(_signing_key(credentials.secret_key, scope), to_sign).hex()
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={credentials.access_key}/{scope}, "
        f"SignedHeaders={names}, Signature={signature}"
    )
    return headers


@lru_cache(maxsize=1)
def _signing_key(secret_key: str, scope: str) -> bytes:
    return reduce(_mac, scope.split("/"), f"AWS4{secret_key}".encode())


def _mac(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(), "sha256")
