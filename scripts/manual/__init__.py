"""The generated parts of the manual: its references, and the output of its examples."""
