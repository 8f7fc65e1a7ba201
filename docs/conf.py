"""Sphinx builds the manual and the API reference: `make docs`."""

import warpwood

project = "warpwood"
release = warpwood.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

# The source folder is the project's root, so that links work both here and in the repository.
root_doc = "docs/index"
include_patterns = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst"]
myst_heading_anchors = 3

default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "inherited-members": "tuple,BaseException"}
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False  # types are words, and link to nothing
highlight_language = "none"

html_theme = "furo"
html_title = "warpwood"
