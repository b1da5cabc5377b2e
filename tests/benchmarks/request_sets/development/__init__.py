"""The tables of the development set, on which an NLU may be tuned."""

from . import batch1, batch2, batch3, batch4, batch5, batch6, batch7

BATCHES = (batch1, batch2, batch3, batch4, batch5, batch6, batch7)
TABLES = {entity: columns for batch in BATCHES for entity, columns in batch.TABLES.items()}
