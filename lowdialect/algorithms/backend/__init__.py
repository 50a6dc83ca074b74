"""What a machine-code back end decides: order, registers, waits and wait states."""
