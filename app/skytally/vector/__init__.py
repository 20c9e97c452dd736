"""Every vector format, read and written."""
