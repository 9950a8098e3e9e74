"""The work of each command. But for predict, its `run` takes the input and options, and returns a report's parts."""
