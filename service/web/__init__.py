"""Templates, and the scripts and styles that pages load as they are."""
