"""What the capable tier is told when it takes over a turn."""
