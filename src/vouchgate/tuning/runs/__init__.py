"""Replay recorded agent runs, with no model."""
