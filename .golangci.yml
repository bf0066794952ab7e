version: "2"
linters:
  default: standard
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Only generated code reads this field.
      - path: rt/engine/frame\.go
        linters: [unused]
        text: field size is unused
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
