"""Coverage-guided fuzzing of the gateway's own parsers. Run `python -m fuzz --help`."""
