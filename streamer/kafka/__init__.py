"""Ownership, transactions and recovery: the engine as an exactly-once Kafka service. docs/delivery.md has the design."""
