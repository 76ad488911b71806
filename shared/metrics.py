"""Counts of rare events that an operator must hear about. Each has an alarm in the template."""

NAMESPACE = "TokensGateway"


def count_event(metric: str) -> None:
    from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

    metrics = EphemeralMetrics(namespace=NAMESPACE)
    metrics.add_metric(metric, MetricUnit.Count, 1)
    metrics.flush_metrics()
