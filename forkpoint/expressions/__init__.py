"""CEL expressions over stored values. Start at `expression.Expression`."""
