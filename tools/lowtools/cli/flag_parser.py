"""The argument parser that the commands share."""

import argparse
from typing import NoReturn

from lowdialect.errors import Error


class FlagParser(argparse.ArgumentParser):
    """Raises an `Error` for a bad flag, where argparse would exit with 2."""

    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see {self.prog} --help")
