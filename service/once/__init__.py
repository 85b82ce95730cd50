"""Image-once: a model is sent each image until it has seen it, and a placeholder from then on.

It is never denied an image that it has not seen. On any doubt or error, the image is sent.
"""
