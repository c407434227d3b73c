"""A spec from real cabling. Every step goes by the majority, so that an odd cable stays odd."""
