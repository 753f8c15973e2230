"""The version that this process runs. A hub reads it as it starts, since an installer may later put another there."""

from importlib.metadata import version

VERSION = version("letterlock")
