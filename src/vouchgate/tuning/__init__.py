"""Measure the gate on labelled questions, and fit its thresholds to the result."""
