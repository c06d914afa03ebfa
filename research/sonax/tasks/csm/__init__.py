"""Sesame's conversational speech model, CSM."""
