"""The parts of reading a dump log: its lines, its dumps, and the whole module at each dump."""
