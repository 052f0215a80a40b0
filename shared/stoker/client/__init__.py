"""What the commands and the Python API do with a deployment. Nothing here prints."""
