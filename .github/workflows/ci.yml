name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # .ci/run installs Debian's packages, as root.
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2 # for the newest Python
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/run
