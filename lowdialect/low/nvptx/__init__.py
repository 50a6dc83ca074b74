"""What PTX demands of a `low` kernel. The emitter and the simulator both ask."""
