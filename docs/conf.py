"""Sphinx's settings. From the repository's root: `sphinx-build -c docs . build/site`.

The source folder is the whole repository, so that a relative link to a file outside docs/ means
the same on GitHub and in the site.
"""

import sys
from importlib.metadata import version as installed_version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project = "bench-pacvb"
author = copyright = "The bench-pacvb developers"
release = installed_version(project)

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "api_pages",
]

root_doc = "docs/index"
include_patterns = [
    "docs/**.md",
    "README.md",
    "CHANGELOG.md",
    "reports/README.md",
    "examples/plugin/README.md",
    "bench_pacvb/data/files/CREDITS.md",
]
exclude_patterns = [".*", "build"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes only, since docstrings quote Python strings
highlight_language = "text"

default_role = "literal"  # docstrings mark code as Markdown does
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autosummary_generate = False
napoleon_google_docstring = False
napoleon_use_param = False  # one entry may describe several parameters
napoleon_attr_annotations = False
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = ["_site/manual.css"]
html_css_files = ["manual.css"]
html_extra_path = ["_site/index.html"]
html_copy_source = False
