"""Learn weights from rows that are scored without themselves."""
