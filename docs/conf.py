"""Sphinx configuration."""

from importlib.metadata import version as installed_version

project = "sc-metrics"
author = "The sc-metrics developers"
copyright = f"2027, {author}"
release = installed_version("sc-metrics")

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "jupyter_execute"]  # myst-nb writes the second beside the first
templates_path = ["_templates"]
html_theme = "furo"
default_role = "literal"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks are stored with their outputs, and the tests run them

autodoc_typehints = "none"
autodoc_default_options = {"members": True}
napoleon_use_ivar = True
napoleon_use_rtype = False
