"""Real requests from this machine to a provider, for an operator who wants to see what a route does."""
