"""Guards, conditions, policies and the runner that every door shares."""
