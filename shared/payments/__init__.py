"""The payment providers: opening a checkout, and learning what became of it."""
