site_name: q2-strain
theme:
  name: readthedocs
  highlightjs: false
extra_css:
  - manual.css
hooks:
  - ci/mkdocs_pages.py
exclude_docs: |
  *.py
validation:
  anchors: warn
  omitted_files: warn
nav:
  - README.md
  - install.md
  - models.md
  - designs.md
  - inputs.md
  - Tutorials:
      - tutorials/genes.md
      - tutorials/lineages.md
      - tutorials/pathways.md
      - tutorials/mags.md
  - Using it:
      - cohorts.md
      - reports.md
      - results.md
      - reference.md
  - Methods:
      - methods/genes.md
      - methods/horseshoe.md
      - methods/gene-trees.md
      - methods/pglmm.md
      - methods/pathways.md
      - methods/happi.md
  - Evidence:
      - validation.md
      - performance.md
  - Development:
      - CONTRIBUTING.md
      - CHANGELOG.md
