"""ROS bags and MCAP files as episodes."""
