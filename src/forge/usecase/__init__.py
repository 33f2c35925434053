"""What users write: stack.toml, scenario.toml and rule files, loaded and checked."""
