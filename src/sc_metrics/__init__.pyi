from . import network as network
from . import simulate as simulate
from ._version import __version__ as __version__
