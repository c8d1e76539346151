"""Questions about runs: frames in, frames out. Imports only the model."""
