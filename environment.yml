# The same course from conda-forge. Run both commands in this folder:
#   micromamba create -f environment.yml     (or: conda env create -f environment.yml)
#   micromamba run -n rl-lessons rl-lessons lab
# For lesson L7's real model, add: micromamba install -n rl-lessons -c conda-forge "transformers>=5"
name: rl-lessons
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - numpy>=2.0
  - numba>=0.61
  - gymnasium>=1.2
  - jupyterlab>=4.6
  - anywidget>=0.9
  - matplotlib-base>=3.10
  - pillow>=11
  - pyyaml>=6
  - tqdm>=4.66
  - filelock>=3.15
  - loky>=3.5
  - cloudpickle>=3
  - psutil>=5.9.5
  - tensorboardx>=2.6.2
  - google-crc32c>=1.5
  - pytest>=8
  - pytest-xdist>=3.6
  - nbval>=0.11
  - hypothesis>=6.100
  - scipy>=1.14
  - mpmath>=1.3
  - hatchling>=1.27
  - jupytext>=1.17
  - distributed>=2025.1
  - tensorboard>=2.18
  - pip
  - pip:
      # Only this checkout: everything it depends on is satisfied above.
      - -e .
