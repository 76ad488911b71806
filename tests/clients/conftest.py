import json

import pytest

from tests.clients import rules
from tests.clients.gateway import Gateway
from tests.clients.loopback import require_only_loopback
from tests.clients.model import PRICE, Model
from tests.clients.programs import Workplace
from tests.support.catalog import SECRETS, catalog_source, model
from tests.support.dev import running_dev
from tests.support.provider import Provider


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    require_only_loopback("make test-clients")


@pytest.fixture(scope="session")
def upstream(only_loopback):
    provider = Provider()
    yield provider
    provider.close()


@pytest.fixture(scope="session")
def gateway(upstream, tmp_path_factory):
    switches = {"capabilities": ["tools", "images", "reasoning"], "price": PRICE, "bridge_responses": True}
    catalog = catalog_source(upstream.url)
    catalog["providers"]["responses"] = catalog["providers"]["openai"] | {"speaks": ["responses"]}
    catalog["models"] = {
        "test/chat": model("chat", "upstream-chat", **switches),
        "test/messages": model("messages", rules.NEWER_CLAUDE, **switches, cache_breakpoints=True),
        "test/older-messages": model("messages", rules.OLDER_CLAUDE, **switches),
        "test/responses": model("responses", rules.RESPONSES_GPT, **switches),
        # Codex gives its own tools only to a model whose name it knows.
        "chat/gpt-5.5": model("chat", "upstream-chat", **switches),
        "messages/gpt-5.5": model("messages", rules.OLDER_CLAUDE, **switches),
        "chat/gpt-6-sol": model("chat", "upstream-chat", **switches),
    }
    catalog["models"]["test/messages"]["price"] = PRICE | {"web_search": "0.01"}
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "catalog.yaml").write_text(json.dumps(catalog))
    with running_dev(folder, "--catalog", folder / "catalog.yaml", "--stage", "live", env=SECRETS) as dev:
        yield Gateway(dev)


@pytest.fixture
def scripted(upstream):
    upstream.default = Model()
    return upstream.default


@pytest.fixture
def account(gateway):
    return gateway.account(usd="10")


@pytest.fixture
def workplace(tmp_path):
    return Workplace(tmp_path)
