"""Repairs to a request that its provider or model is known to reject. Native requests get them too."""
