"""Ownership, transactions and recovery: the engine as an exactly-once Kafka service. See docs/delivery.md."""
