"""Online models: the lift over delta, sample weights and forecasters."""
