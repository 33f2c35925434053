"""The steps of a drill. `forge.drill.lifecycle` lists them in order."""
