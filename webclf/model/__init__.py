"""Trained models, their file format and their explanations."""
