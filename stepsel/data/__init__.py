"""From a file or frame to blocks of typed columns, and from those to a design."""
