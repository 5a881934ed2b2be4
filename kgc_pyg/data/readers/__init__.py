"""From files, tables and PyG objects to a `KnowledgeGraph`."""

from kgc_pyg.data.readers.options import Reading
from kgc_pyg.data.readers.read import Source, read, read_named

__all__ = ["Reading", "Source", "read", "read_named"]
