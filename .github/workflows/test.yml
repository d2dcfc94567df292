name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      UV_LOCKED: "1"
      UV_COMPILE_BYTECODE: "1"
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v7
      - name: Run the demo
        run: uv run --extra edit cocut demo -o demo
      - name: Run the tests
        if: runner.os == 'Linux'
        run: uv run --extra test pytest -q -rs
      # Only the Linux image has `chromium` on PATH. With CI empty, its absence skips the page tests.
      - name: Run the tests that need no browser
        if: runner.os != 'Linux'
        shell: bash
        run: CI='' uv run --extra test pytest -q -rs

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v7
      - run: uvx ruff check .
      - run: uvx ruff format --check .
