"""Readers and writers of files. `registry` lists the formats and explains how to add one."""
