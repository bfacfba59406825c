"""What people see: metrics, the live page and the report."""
