"""The demo checkout: stand-ins for Stripe and SSLCommerz on loopback, whose pages pay with one click.

The gateway calls them as it would call the real ones. They are part of the `tokens` command, which is
never in a Lambda bundle, and only a `tokens dev` that was given no catalog starts them.
"""

from starlette.applications import Starlette

from tokens_cli.dev.demo.payments.sslcommerz import SslCommerzStandIn
from tokens_cli.dev.demo.payments.stripe import StripeStandIn


class DemoCheckout:
    """`url` is where `app` is served, and `gateway_url` is the gateway that Stripe's events go to."""

    def __init__(self, url: str, gateway_url: str) -> None:
        self.stripe = StripeStandIn(url, f"{gateway_url}/payments/stripe")
        self.sslcommerz = SslCommerzStandIn(url)
        self.app = Starlette(routes=[*self.stripe.routes, *self.sslcommerz.routes])
        self.catalog_section = {
            "stripe": {"base_url": url, "secret": "DEMO_STRIPE_KEY", "webhook_secret": "DEMO_STRIPE_WEBHOOK"},
            "sslcommerz": {
                "base_url": url,
                "store_id": self.sslcommerz.store_id,
                "secret": "DEMO_SSLCOMMERZ",
            },
        }
        self.secrets = {
            "DEMO_STRIPE_KEY": self.stripe.key,
            "DEMO_STRIPE_WEBHOOK": self.stripe.webhook_secret,
            "DEMO_SSLCOMMERZ": self.sslcommerz.password,
        }
