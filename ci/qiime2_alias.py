"""For tests only: makes `qiime2` and `qiime2.*` the same modules as `rachis` and `rachis.*`.

Users get this from their QIIME 2 distribution. PyPI has rachis alone.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec


class _Alias:
    def find_spec(self, name, path=None, target=None):
        return ModuleSpec(name, self) if name.startswith("qiime2.") else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        real_name = module.__name__.replace("qiime2", "rachis", 1)
        sys.modules[module.__name__] = importlib.import_module(real_name)


_rachis = importlib.import_module("rachis")
sys.meta_path.insert(0, _Alias())
sys.modules[__name__] = _rachis
