"""Whole jobs that join the other layers."""
