"""`python -m lowtools.run`, for a checkout that is not installed."""

from lowtools.run import main

main()
