"""Flags in, tables and progress out; a file for each command."""
