"""Plots, pictures and HTML."""
