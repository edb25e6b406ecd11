"""Run questions through both tiers and the gate, and compare the ways to route them."""
