"""Speech corpora: `read` their rows, `load` their audio, or `inspect` both."""

from sonax.corpus.load import inspect, load
from sonax.corpus.readers import read
from sonax.corpus.rows import AudioRef, Clip, Reader, Rejected, Row

__all__ = ["AudioRef", "Clip", "Reader", "Rejected", "Row", "inspect", "load", "read"]
