"""From a table and options to a model: the plan, the run, presets, continuation and feature evaluation."""
