"""Fuzz targets for the parsers that we wrote. Each raises if it finds a fault."""
