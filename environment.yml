# From the repository's root: conda env create -f environment.yml
name: sota-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - altair>=5.5
  - anyio>=4.9
  - anywidget>=0.9
  - fastapi>=0.115.3
  - filelock>=3.14
  - httpx2>=2.10
  - ipykernel>=6.29
  - ipython>=8.20
  - ipywidgets>=8.1
  - jinja2>=3.1
  - joblib>=1.3
  - jupyter_client>=8.6
  - jupyterlab>=4.2
  - libcst>=1.4
  - nbconvert-core>=7.16.5
  - nbformat>=5.10
  - numpy>=1.26
  - openpyxl>=3.1
  - packaging>=23.2
  - pandas>=2.2
  - papermill>=2.6
  - pebble>=5.0.2
  - platformdirs>=4
  - psutil>=5.9
  - pyarrow>=15
  - pydantic>=2.12
  - pydantic-core>=2.41
  - pytest>=8
  - scikit-learn>=1.5
  - scipy>=1.11.1
  - starlette>=0.41.3
  - tenacity>=9
  - tomlkit>=0.12
  - tqdm>=4.66
  - vl-convert-python>=1.8
  - pip
  # This brings cvss, genai-prices, mcp 2, tree-sitter, typer, uv and the providers' clients.
  - pip:
      - -e .
