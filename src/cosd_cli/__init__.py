"""The `cosd` command. It stands outside `cosd_hf`, whose import loads torch, so that --help answers at once."""
