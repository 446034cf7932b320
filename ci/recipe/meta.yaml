{% set found = load_file_regex(load_file="q2_strain/__init__.py", regex_pattern='__version__ = "(.+)"') %}

package:
  name: q2-strain
  version: {{ found.group(1) }}

source:
  git_url: ../..

build:
  noarch: python
  script: {{ PYTHON }} -m pip install . --no-deps --no-build-isolation

requirements:
  host:
    - pip
    - python >=3.11
    - setuptools >=77
  run:
    - python >=3.11
    - qiime2 >=2024.5
    - q2-types >=2024.5
    - biom-format
    - cmdstanpy
    - h5py
    - jinja2
    - numba
    - numpy
    - pandas
    - plotly
    - pyarrow
    - scikit-bio
    - scipy
    - threadpoolctl

test:
  requires:
    - pytest
  imports:
    - q2_strain
    - qiime2.plugins.strain
  commands:
    - pytest --pyargs q2_strain.tests.test_interfaces

about:
  summary: The genes, lineages and pathways within a species that go with an outcome
  license: BSD-3-Clause
  license_file: LICENSE
