"""From linalg to a planned `tile` op, and from that op to a kernel."""
