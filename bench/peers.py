"""The gateways that ours is compared with. As they run here, neither bills anything."""

import json
from pathlib import Path

from bench.gateways import Server
from bench.work import UPSTREAM, Work
from tests.runtime.sandbox import ROOT

_LITELLM = ROOT / ".venv-litellm/bin/litellm"
_PORTKEY = ROOT / "bench/portkey/node_modules/@portkey-ai/gateway/build/start-server.js"


class Portkey(Server):
    """It has no keys and no catalog. Each request names its provider in headers."""

    name = "Portkey"

    def __init__(self, provider_url: str, scratch: Path) -> None:
        self._provider_url = provider_url
        super().__init__(["node", _PORTKEY, "--headless"], ["bench"], scratch)

    def _headers(self, work: Work) -> dict[str, str]:
        return {
            "x-portkey-provider": "anthropic" if work.request["model"] == "messages" else "openai",
            "x-portkey-custom-host": f"{self._provider_url}/v1",
        }


class LiteLlm(Server):
    """It has a master key and no database."""

    name = "LiteLLM"

    def __init__(self, provider_url: str, scratch: Path) -> None:
        routes = {
            "chat": {"model": f"openai/{UPSTREAM['chat']}", "api_base": f"{provider_url}/v1"},
            "messages": {"model": f"anthropic/{UPSTREAM['messages']}", "api_base": provider_url},
        }
        config = {
            "model_list": [
                {"model_name": alias, "litellm_params": {**route, "api_key": "bench"}}
                for alias, route in routes.items()
            ],
            "general_settings": {"master_key": "sk-bench"},
            "litellm_settings": {"use_chat_completions_url_for_anthropic_messages": True},
        }
        (scratch / "litellm.yaml").write_text(json.dumps(config))
        super().__init__([_LITELLM, "--config", "litellm.yaml", "--host", "127.0.0.1"], ["sk-bench"], scratch)


PEERS = {"portkey": Portkey, "litellm": LiteLlm}
