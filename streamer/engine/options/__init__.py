"""From option ticks to snapshots of chains, and on to their surface models."""
