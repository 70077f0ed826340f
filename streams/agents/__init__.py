"""The four agents. Each only moves batches and state to and from its stage in `mobtree_stream`."""
