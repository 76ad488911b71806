"""Reads a catalog file. A mistake is reported with its line, its place and its cause."""

from collections.abc import Iterable, Iterator
from itertools import islice

from pydantic import ValidationError

from shared.catalog.mistakes import schema_mistakes
from shared.catalog.schema import Catalog, Model, Plan
from shared.catalog.suggestions import suggestion
from shared.catalog.values import FROM_FILE
from shared.catalog.yaml_tree import Node, Place, Unreadable, read_yaml_tree

MAX_CATALOG_BYTES = 2_000_000
_MAX_MISTAKES = 30
_SPARE_PREFIX = "x-"  # a section that only holds anchors

Mistake = tuple[Place, str]


class CatalogError(ValueError):
    def __init__(self, mistakes: list[str]) -> None:
        super().__init__("\n".join(mistakes))
        self.mistakes = mistakes


def parse_catalog(source: bytes) -> Catalog:
    if len(source) > MAX_CATALOG_BYTES:
        raise CatalogError([f"the catalog is larger than {MAX_CATALOG_BYTES:,} bytes"])
    try:
        root = read_yaml_tree(source)
    except Unreadable as error:
        raise CatalogError([str(error)]) from None
    if root.value is None:
        raise CatalogError(["the catalog is empty"])
    try:
        catalog = Catalog.model_validate(_sections(root.plain()), context=FROM_FILE)
    except ValidationError as error:
        raise CatalogError(_describe(schema_mistakes(error, 3 * _MAX_MISTAKES), root)) from None
    if mistakes := _describe(_broken_references(catalog), root):
        raise CatalogError(mistakes)
    return catalog


def _sections(document: object) -> object:
    """A section with nothing under it is one that was left out."""
    if not isinstance(document, dict):
        return document
    return {
        name: section
        for name, section in document.items()
        if not name.startswith(_SPARE_PREFIX) and (section is not None or name not in Catalog.model_fields)
    }


def _broken_references(catalog: Catalog) -> Iterator[Mistake]:
    if catalog.currencies.get("USD", 1) != 1:
        yield ("currencies", "USD"), "rates are units per USD, so this one can only be 1"
    if catalog.payments.sslcommerz and "BDT" not in catalog.currencies:
        yield ("payments", "sslcommerz"), "it takes taka, so `currencies` needs a rate for BDT"
    for name, provider in catalog.providers.items():
        if provider.secret in catalog.payments.secrets:
            yield ("providers", name, "secret"), "this is the name of a payment provider's secret"
    for alias, model in catalog.models.items():
        yield from ((("models", alias, *place), cause) for place, cause in _in_model(catalog, model))
    for name, plan in catalog.plans.items():
        yield from ((("plans", name, *place), cause) for place, cause in _in_plan(catalog, plan))


def _in_offer(catalog: Catalog, offer: Model | Plan) -> Iterator[Mistake]:
    groups = catalog.price_groups
    for index, name in enumerate(offer.offered_to or ()):
        if name not in groups:
            yield ("offered_to", index), f"there is no price group '{name}'{suggestion(name, groups)}"


def _in_model(catalog: Catalog, model: Model) -> Iterator[Mistake]:
    yield from _in_offer(catalog, model)
    unknown = {
        i: route.provider for i, route in enumerate(model.routes) if route.provider not in catalog.providers
    }
    for index, name in unknown.items():
        yield (
            ("routes", index, "provider"),
            f"there is no provider '{name}'{suggestion(name, catalog.providers)}",
        )
    if unknown or catalog.embeds(model):
        return
    if model.price.output is None:
        yield ("price", "output"), "missing; only an embedding model has none"
    if not model.max_output_tokens:
        yield ("max_output_tokens",), "missing; only an embedding model has none"
    for index, route in enumerate(model.routes):
        if route.cost and route.cost.output is None:
            yield ("routes", index, "cost", "output"), "missing; only an embedding model has none"


def _in_plan(catalog: Catalog, plan: Plan) -> Iterator[Mistake]:
    yield from _in_offer(catalog, plan)
    for index, alias in enumerate(plan.models):
        if alias not in catalog.models:
            yield ("models", index), f"there is no model '{alias}'{suggestion(alias, catalog.models)}"
    for alias in plan.model_limits:
        if alias not in plan.models:
            yield ("model_limits", alias), f"this model is not on the plan{suggestion(alias, plan.models)}"
    if len({(window.type, window.unit) for window in plan.windows}) < len(plan.windows):
        yield ("windows",), "two windows have the same type and unit"


def _describe(mistakes: Iterable[Mistake], root: Node) -> list[str]:
    found = [(root.line_of(place), place, cause) for place, cause in islice(mistakes, _MAX_MISTAKES + 1)]
    lines = [
        f"line {line}: {'.'.join(str(part)[:100] for part in place) or 'the catalog'}: {cause}"
        for line, place, cause in sorted(found[:_MAX_MISTAKES], key=lambda mistake: mistake[0])
    ]
    return [*lines, "and more"] if len(found) > _MAX_MISTAKES else lines
