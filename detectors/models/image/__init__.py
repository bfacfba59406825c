"""The feature image: a table's columns laid out as pixels, and online models that read it."""
