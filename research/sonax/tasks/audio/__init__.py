"""What the tasks that generate audio share: preparing codes, and speaking from them."""
