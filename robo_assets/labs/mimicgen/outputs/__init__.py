"""The first N successes of a campaign, laid out for the simulator."""
