"""How English is read: `reading.RULES` rewrite a text as words, and `pronunciation` gives those their phonemes."""
