"""Metrics, reports and the gate."""
