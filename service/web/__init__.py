"""This package holds the templates, and the scripts and styles that pages load unbuilt."""
