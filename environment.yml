# conda env create -f environment.yml && conda activate wmlib
# While this environment is active, make uses it instead of creating .venv.
name: wmlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11.4,<3.14
  - pytorch>=2.11
  - torchvision
  - jupyterlab
  - matplotlib-base>=3.10
  - seaborn-base
  - pandas
  - papermill
  - scikit-learn
  - nbval
  - pip
  - pip:
      - --editable .[dev]
