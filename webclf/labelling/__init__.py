"""Sheets for people to label, and audits of labels and models."""
