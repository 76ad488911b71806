import pytest

from tests.support.catalog import model


@pytest.fixture
def responses_only(stack):
    """Adds the model `test/responses`, whose one route speaks nothing but Responses."""
    provider = {"base_url": stack.provider.url, "speaks": ["responses"], "secret": "OPENAI_KEY"}
    capabilities = ["tools", "images", "pdf", "reasoning"]
    stack.change_catalog(
        providers={"responses": provider},
        models={"test/responses": model("responses", "upstream-responses", capabilities=capabilities)},
    )
