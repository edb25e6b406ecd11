"""Calls to model servers."""
