"""Text to audio through one decoder-only model over the joint token space."""
