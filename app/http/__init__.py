"""The HTTP plumbing that routes share: dependencies, body limits, error replies, shared reads and the lane."""
