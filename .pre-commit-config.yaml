# These call the project's own pinned tools, so a commit is checked as CI will check it.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff and mypy
        entry: make lint
        language: system
        pass_filenames: false
        types_or: [python, pyi, toml]
