"""The second paper's maps, with the simulated scenes and the measures that they need."""
