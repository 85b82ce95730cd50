"""This package turns sources into stored images, and stored images into renditions."""
