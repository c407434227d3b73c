"""A fabric as a picture, and a run as one HTML page."""
