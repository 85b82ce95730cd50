"""This package queues jobs for the pixel workers. The code that they run is `images/codecs`."""
