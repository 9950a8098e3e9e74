"""From a report to a document, and from a document to each output format."""
