"""`python -m lowtools.opt`, for a checkout that is not installed."""

from lowtools.opt import main

main()
