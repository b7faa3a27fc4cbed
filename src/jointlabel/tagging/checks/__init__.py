"""What can make a score or a confidence untrue, and how it is found."""
