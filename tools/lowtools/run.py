"""`low-run`, and `python -m lowtools.run` for a checkout that is not installed."""

from lowtools.cli.run import main

if __name__ == "__main__":
    main()
