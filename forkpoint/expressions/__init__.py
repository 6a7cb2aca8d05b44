"""CEL expressions over stored values. Start at `evaluating.Expression`."""
