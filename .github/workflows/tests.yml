name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install ".[test]"
      - run: pytest

  core:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", options: "--resolution lowest-direct --extra dwave" }
          - { python: "3.x", options: "" }
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv
      - run: .ci/core "$(which python)" ${{ matrix.options }}

  linters-and-manual:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -e ".[docs,lint]"
      - run: ruff check . && ruff format --check . && mypy
      - run: sphinx-build -q -W --keep-going docs build/manual
