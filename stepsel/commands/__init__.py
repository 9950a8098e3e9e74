"""The work of each command: settings and a source in, a report out."""
