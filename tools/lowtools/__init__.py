"""How people use lowdialect: the command-line tools and the Python API."""
