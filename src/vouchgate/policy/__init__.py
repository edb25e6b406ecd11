"""What the evidence means. Pure: nothing here calls a model or reads a clock."""
