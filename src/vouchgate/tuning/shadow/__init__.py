"""Label the ledger's shadow traffic, with the capable model as the grader."""
