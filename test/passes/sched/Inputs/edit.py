"""Copies standard input to standard output, replacing a regular expression that must occur."""

import re
import sys

pattern, replacement = sys.argv[1:]
edited, count = re.subn(pattern, replacement, sys.stdin.read())
print(edited)
sys.exit(0 if count else f"{pattern} does not occur")
