"""The files that ROS and Foxglove record, and the messages in them."""
