"""A Messages caller on a Responses route."""
