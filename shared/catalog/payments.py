"""The catalog's `payments` section. Each provider that it names is turned on."""

from pydantic import Field

from shared.catalog.values import SecretName, Section, Url


class StripeSettings(Section):
    secret: SecretName
    webhook_secret: SecretName
    base_url: Url = "https://api.stripe.com"


class SslCommerzSettings(Section):
    store_id: str = Field(min_length=1, max_length=100)
    secret: SecretName
    base_url: Url = "https://securepay.sslcommerz.com"  # its sandbox is https://sandbox.sslcommerz.com


class Payments(Section):
    stripe: StripeSettings | None = None
    sslcommerz: SslCommerzSettings | None = None

    @property
    def secrets(self) -> dict[str, str]:
        """The payment provider that needs each secret, by the secret's name. Empty if payments are off."""
        return {
            value: provider
            for provider, settings in self
            for field, value in settings or ()
            if field.endswith("secret")
        }
