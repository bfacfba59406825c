"""Path signatures, the signature kernel and its MMD."""
