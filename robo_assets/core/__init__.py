"""The vocabulary that every layer shares. It imports nothing heavy."""
