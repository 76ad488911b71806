"""The payment providers that a catalog turns on."""

from collections.abc import Callable
from typing import Any

from shared.catalog.schema import Catalog
from shared.payments.provider import PaymentProvider
from shared.payments.sslcommerz import SslCommerz
from shared.payments.stripe_checkout import StripeCheckout

# In order of preference: a currency goes to the first that takes it.
PROVIDER_TYPES: dict[str, type[PaymentProvider[Any]]] = {
    provider.name: provider for provider in (SslCommerz, StripeCheckout)
}


def payment_providers(
    catalog: Catalog, secrets: Callable[[str], str | None]
) -> dict[str, PaymentProvider[Any]]:
    sections = {name: getattr(catalog.payments, name) for name in PROVIDER_TYPES}
    return {name: PROVIDER_TYPES[name](section, secrets) for name, section in sections.items() if section}
