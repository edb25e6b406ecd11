"""The neutral model of a conversation, and pure functions that read it."""
