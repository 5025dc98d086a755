"""Support for `sample`: its inputs, the reuse of stored replies, saving and reporting."""
