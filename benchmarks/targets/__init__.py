"""Stoker's targets for speed, scale and cost. Each module measures one row of `make bench`."""
