"""Sending a finished export to a bucket or to the Hub."""
