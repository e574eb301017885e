"""Measurements, overlays and the report."""
