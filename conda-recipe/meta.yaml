{% set found = load_file_regex(load_file="q2_strain/__init__.py", regex_pattern='__version__ = "(.+)"') %}

package:
  name: q2-strain
  version: {{ found.group(1) }}

source:
  git_url: ..

build:
  noarch: python
  script:
    # conda's cmdstanpy brings CmdStan and a C++ compiler, which only the stan engine needs. It must
    # leave the package's metadata too, as older QIIME 2 loads no plugin with a missing requirement.
    - sed -i.bak '/"cmdstanpy",/d' pyproject.toml
    - {{ PYTHON }} -m pip install . --no-deps --no-build-isolation

requirements:
  host:
    - pip
    - python >=3.10
    - setuptools >=77
  run:
    - python >=3.10
    - qiime2 >=2024.10
    - q2-types >=2024.10
    - biom-format
    - filetype
    - ftfy
    - h5py
    - jinja2
    - joblib
    - lz4
    - numba
    - numpy
    - pandas
    - plotly
    - pyarrow
    - python-calamine
    - scikit-bio
    - scikit-learn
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
