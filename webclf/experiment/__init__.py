"""Splits, scores, the sweep and its report."""
