"""Speech recognition and translation."""
