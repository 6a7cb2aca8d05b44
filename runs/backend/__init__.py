"""Django finds a database backend as the module `base` of a package."""
