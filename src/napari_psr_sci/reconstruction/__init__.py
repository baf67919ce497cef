"""From a capture to a result: stacks, strips, tiles and batches."""
