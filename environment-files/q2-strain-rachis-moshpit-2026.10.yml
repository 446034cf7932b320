channels:
  - https://packages.qiime2.org/qiime2/2026.10/moshpit/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-moshpit
  - pip
  - pip:
      # The one place for the repository's address: fill in OWNER.
      - q2-strain@git+https://github.com/OWNER/q2-strain.git
