"""From a source to a stored image, and from a stored image to its renditions."""
