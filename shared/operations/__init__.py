"""The business logic behind the admin API, the console, the dashboard and the scheduled jobs."""
