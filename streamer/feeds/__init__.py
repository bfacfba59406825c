"""Messages, files and a seeded simulator, each turned into batches of ticks."""
