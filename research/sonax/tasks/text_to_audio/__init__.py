"""Text or lyrics, with tags or a voice, to audio through the codec language model."""
