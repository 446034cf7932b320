# From a clone: conda env create -n q2-strain -f environment-files/q2-strain-rachis-moshpit-2026.10.yml
channels:
  - https://packages.qiime2.org/qiime2/2026.10/moshpit/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-moshpit
  - pip
  - pip:
      # conda runs pip in this file's folder. The QIIME 2 Library needs the repository's git URL here.
      - ..
