"""The one way to run a process: bound in time and output, and stopped with all that it started."""
