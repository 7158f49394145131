"""The episode table, in which every source lists its episodes."""
