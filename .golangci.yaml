version: "2"
linters:
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    misspell:
      ignore-rules: [misspelt]
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false}
      tb: {begin: false, name: false}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofumpt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
