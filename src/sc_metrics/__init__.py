"""Did an integration remove the batch effects and keep the biology? Fast, exact metrics for AnnData."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so that importing the package is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
