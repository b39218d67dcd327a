"""A file through a pipeline: streamed, shared between processes and resumable."""
