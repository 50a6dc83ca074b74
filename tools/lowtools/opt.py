"""`low-opt`, and `python -m lowtools.opt` for a checkout that is not installed."""

from lowtools.cli.opt import main

if __name__ == "__main__":
    main()
