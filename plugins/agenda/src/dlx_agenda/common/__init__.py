"""The records, queries and compiler decorators that `system`, `user` and `channel` share."""
