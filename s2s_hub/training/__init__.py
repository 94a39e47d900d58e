"""Training: `api.train` validates the request, `run` prepares and saves it, and `Trainer` updates the weights."""
