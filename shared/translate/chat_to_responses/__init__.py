"""A chat caller on a Responses route."""
