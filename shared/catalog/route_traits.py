"""The traits of a route: its model's family, then its provider's profile, then what the catalog states."""

from shared.catalog.families import FAMILIES, OPENAI_REASONING
from shared.catalog.profiles import PROFILES, traits_of
from shared.catalog.schema import Model, Provider, Route
from shared.catalog.traits import Traits


def route_traits(alias: str, model: Model, route: Route, provider: Provider) -> Traits:
    traits = traits_of(family_id(alias, model, route, provider) or route.model, provider.profile_name)
    if route.reasoning_parameters:
        traits = traits.changed(**OPENAI_REASONING.changes)
    elif route.reasoning_parameters is False and traits.is_openai_reasoning_model:
        traits = traits.changed(limit_field=None, sampling="any", accepts={"stop"})
    for overrides in (provider.traits, route.traits):
        traits = overrides.applied_to(traits) if overrides else traits
    return traits


def family_id(alias: str, model: Model, route: Route, provider: Provider) -> str | None:
    """The id by which a route's traits are looked up, or None if nothing tells which model it is.

    A Bedrock ARN or the name of an Azure deployment may not say which model it stands for. Then the
    model's alias and name in the catalog are tried.
    """
    if route.family or not (
        route.model.startswith("arn:") or PROFILES[provider.profile_name].names_deployments
    ):
        return route.family or route.model
    guesses = (route.model, alias.rpartition("/")[2], (model.name or "").replace(" ", "-"))
    return next((guess for guess in guesses if is_of_a_known_family(guess)), None)


def is_of_a_known_family(model_id: str) -> bool:
    return any(rule.matches(model_id) for rule in FAMILIES)
