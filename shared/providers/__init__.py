"""Calling providers: the HTTP client, credentials, and the routes that are cooling down."""
