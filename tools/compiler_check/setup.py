"""An empty build dependency of PyMaxflow, which stops its build clearly if there is no compiler."""

import os
import shlex
import shutil
import sys
import sysconfig

from setuptools import setup

MESSAGE = """
cocut needs a C++ compiler to build PyMaxflow, but {compiler!r} was not found. Install one:
  Debian, Ubuntu:  sudo apt install g++
  Fedora:          sudo dnf install gcc-c++
  macOS:           xcode-select --install
"""

# On Windows there is no CXX, and setuptools' own error names the Visual C++ Build Tools.
command = shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "")
if command and not shutil.which(command[0]):
    sys.exit(MESSAGE.format(compiler=command[0]))
setup(name="cocut-compiler-check", version="1", packages=[])
