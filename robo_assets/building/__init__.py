"""What is stale, and how it is brought up to date: shared by build, status and sensors."""
