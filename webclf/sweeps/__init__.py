"""Timing the solvers across C, with plots and a report."""
