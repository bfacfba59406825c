"""Methods that see a whole history at once: clustering, and the two-sample test."""
