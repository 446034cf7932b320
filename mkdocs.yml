site_name: q2-strain
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - ci/mkdocs_pages.py
exclude_docs: |
  *.py
validation:
  anchors: warn
  omitted_files: warn
