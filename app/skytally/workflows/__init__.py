"""Each whole job, written once for the window, the command line and Python."""
