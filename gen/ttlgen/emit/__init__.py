"""Plan the files, render them, parse them, then write or check."""
