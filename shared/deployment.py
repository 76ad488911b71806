"""What an app needs from outside: the table, the secrets, the clock, the settings and the mailer."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from shared.mail import Mailer, ses_mailer
from shared.store.catalogs import Catalogs
from shared.store.connection import from_lambda, to_stand_in
from shared.store.table import Table

SECRET_TTL_S = 60
MISSING_TTL_S = 5

_SSM_CONFIG = Config(connect_timeout=1, read_timeout=3, retries={"mode": "standard", "total_max_attempts": 3})

Secrets = Callable[[str], str | None]  # blocking; None where the secret is not set


@dataclass(frozen=True)
class Deployment:
    table: Table
    catalogs: Catalogs
    secrets: Secrets
    clock: Callable[[], float] = time.time
    settings: Mapping[str, str] = field(default_factory=dict)  # the `TOKENS_*` variables
    mailer: Mailer | None = None
    secret_is_cached: Callable[[str], bool] = lambda _: True  # if so, `secrets` returns without blocking

    @property
    def public_url(self) -> str | None:
        """The gateway's address, where the stack knows it."""
        return self.settings.get("TOKENS_PUBLIC_URL", "").rstrip("/") or None

    @classmethod
    def from_environment(cls) -> Self:
        settings = {name: value for name, value in os.environ.items() if name.startswith("TOKENS_") and value}
        session, stand_in = boto3.Session(), settings.get("TOKENS_STORE_ENDPOINT")
        table = Table(settings["TOKENS_TABLE"], to_stand_in(stand_in) if stand_in else from_lambda(session))
        mailer = ses_mailer(sender) if (sender := settings.get("TOKENS_MAIL_SENDER")) else None
        deployment = cls(table, Catalogs(table, time.time), os.environ.get, settings=settings, mailer=mailer)
        # `sam local` has no Parameter Store, so without a path secrets are environment variables.
        if not (path := settings.get("TOKENS_SECRETS_PATH")):
            return deployment
        parameters = _ParameterStore(path, session)
        return replace(deployment, secrets=parameters.read, secret_is_cached=parameters.is_cached)


class _ParameterStore:
    """Caches secrets, and also that one is missing, because an AWS account may read only 40 a second."""

    def __init__(self, path: str, session: boto3.Session) -> None:
        self._path = path
        self._session = session
        self._known: dict[str, tuple[str | None, float]] = {}  # each value, and when to read it again

    def is_cached(self, name: str) -> bool:
        return name in self._known and time.monotonic() < self._known[name][1]

    def read(self, name: str) -> str | None:
        value, _ = self._known.get(name, (None, 0.0))
        if self.is_cached(name):
            return value
        try:
            reply = self._client.get_parameter(Name=f"{self._path}/{name}", WithDecryption=True)
            value = reply["Parameter"]["Value"]
        except (BotoCoreError, ClientError) as error:
            from aws_lambda_powertools import Logger

            Logger().error("A provider's secret could not be read", secret=name, error=repr(error))
            if isinstance(error, self._client.exceptions.ParameterNotFound):
                value = None
            elif value is None:
                return None  # the failure is not cached, so the next request asks again
        # If the read failed, `value` is still the previous one, so requests carry on with it.
        self._known[name] = value, time.monotonic() + (SECRET_TTL_S if value else MISSING_TTL_S)
        return value

    @cached_property
    def _client(self) -> Any:
        return self._session.client("ssm", config=_SSM_CONFIG)
