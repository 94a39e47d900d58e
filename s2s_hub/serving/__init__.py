"""`s2s-hub serve`: a pipeline behind JSON over HTTP."""
